//! The expression that turns a value of one type into another, where that loses nothing.

use std::collections::BTreeSet;

use super::freeze::Frozen;
use super::tree::Id;
use super::types::Type;

pub const ERROR: &str = "Box<dyn std::error::Error>";

/// A released type, and the one that has taken its place.
pub type Pair = (Type, Type);

/// An upcast takes the released value and cannot fail. A downcast borrows today's, and may refuse it.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Up,
    Down,
}

pub struct Value {
    pub text: String,
    pub is_reference: bool,
}

pub struct Expression {
    pub text: String,
    pub is_result: bool,
}

/// What the expressions of one direction rely on.
#[derive(Clone, Default, PartialEq)]
pub struct Needs {
    /// Each needs an impl.
    pub pairs: BTreeSet<Pair>,
    /// Those whose impl is `TryFrom`.
    pub fallible: BTreeSet<Pair>,
    /// These need `Clone`.
    pub cloned: BTreeSet<Id>,
}

pub struct Writer<'w> {
    pub frozen: &'w Frozen<'w>,
    pub way: Way,
    /// Where the code will stand.
    pub module: &'w [String],
    pub needs: &'w mut Needs,
}

impl Value {
    fn receiver(&self) -> String {
        if self.text.starts_with('*') {
            format!("({})", self.text)
        } else {
            self.text.clone()
        }
    }

    fn copied(&self) -> String {
        format!("{}{}", if self.is_reference { "*" } else { "" }, self.text)
    }
}

impl Expression {
    fn plain(text: String) -> Self {
        Self {
            text,
            is_result: false,
        }
    }

    fn result(text: String) -> Self {
        Self {
            text,
            is_result: true,
        }
    }

    pub fn value(&self) -> String {
        match self
            .text
            .strip_prefix(&format!("Ok::<_, {ERROR}>("))
            .and_then(|rest| rest.strip_suffix("))"))
        {
            Some(tuple) => format!("{tuple})"),
            None => format!("{}{}", self.text, if self.is_result { "?" } else { "" }),
        }
    }

    /// As a function of `item`.
    fn closure(&self) -> String {
        let function = self
            .text
            .strip_suffix("(item)")
            .filter(|function| !function.contains(['(', '.']));
        function.map_or_else(|| format!("|item| {}", self.text), str::to_owned)
    }

    fn tuple(parts: &[Self]) -> Self {
        let values: Vec<_> = parts.iter().map(Self::value).collect();
        let tuple = format!(
            "({}{})",
            values.join(", "),
            if parts.len() == 1 { "," } else { "" }
        );
        if parts.iter().any(|part| part.is_result) {
            Self::result(format!("Ok::<_, {ERROR}>({tuple})"))
        } else {
            Self::plain(tuple)
        }
    }
}

impl Writer<'_> {
    /// `None` where only the user can know. `what` names the value in a refusal.
    pub fn convert(
        &mut self,
        old: &Type,
        new: &Type,
        value: &Value,
        what: &str,
    ) -> Option<Expression> {
        if old == new {
            return Some(Expression::plain(self.same(old, value)));
        }
        match (old, new) {
            (Type::Tuple(olds), Type::Tuple(news)) if olds.len() == news.len() => {
                let part = |(index, (old, new))| {
                    self.convert(
                        old,
                        new,
                        &Value {
                            text: format!("{}.{index}", value.receiver()),
                            is_reference: false,
                        },
                        what,
                    )
                };
                Some(Expression::tuple(
                    &olds
                        .iter()
                        .zip(news)
                        .enumerate()
                        .map(part)
                        .collect::<Option<Vec<_>>>()?,
                ))
            }
            (Type::Array(old, length), Type::Array(new, same)) if length == same => {
                let item = self
                    .item(old, new, "item", what)
                    .filter(|item| !item.is_result)?;
                Some(Expression::plain(format!(
                    "{}{}.map({})",
                    value.receiver(),
                    self.by_way("", ".each_ref()"),
                    item.closure()
                )))
            }
            _ if old
                .outside()
                .is_some_and(|(name, _)| Some(name) == new.outside().map(|(name, _)| name)) =>
            {
                self.container(old, new, value, what)
            }
            _ if new.outside().is_some_and(|(name, _)| name == "Option") => {
                self.optional(old, new.inner().first()?, value, what)
            }
            _ if self.is_successor(old, new) => Some(self.by_impl(old, new, value)),
            _ => self.number(old.outside()?.0, new.outside()?.0, value, what),
        }
    }

    fn by_way<T>(&self, up: T, down: T) -> T {
        if self.way == Way::Up { up } else { down }
    }

    fn item(&mut self, old: &Type, new: &Type, name: &str, what: &str) -> Option<Expression> {
        self.convert(
            old,
            new,
            &Value {
                text: name.to_owned(),
                is_reference: self.way == Way::Down,
            },
            what,
        )
    }

    fn same(&mut self, of: &Type, value: &Value) -> String {
        if self.way == Way::Up || self.frozen.is_copy(of) {
            return value.copied();
        }
        let mut pending = vec![of];
        while let Some(one) = pending.pop() {
            if let Type::Own(id, _) = one {
                self.needs.cloned.insert(id.clone());
            }
            pending.extend(one.inner());
        }
        format!("{}.clone()", value.receiver())
    }

    /// Whether `new` is the edited `old`, perhaps under another name.
    fn is_successor(&self, old: &Type, new: &Type) -> bool {
        let (Type::Frozen(was, _) | Type::Own(was, _), Type::Own(is, _)) = (old, new) else {
            return false;
        };
        let (frozen, now) = (self.frozen, self.frozen.now(was));
        let is_renamed = frozen.new.item(&now).is_none() && frozen.old.item(is).is_none();
        (now == *is || is_renamed)
            && [old, new]
                .iter()
                .all(|one| frozen.definition(one).is_some())
    }

    fn by_impl(&mut self, old: &Type, new: &Type, value: &Value) -> Expression {
        let (pair, target) = (
            (old.clone(), new.clone()),
            self.frozen.name(self.by_way(new, old), self.module),
        );
        let argument = format!(
            "{}{}",
            if self.way == Way::Down && !value.is_reference {
                "&"
            } else {
                ""
            },
            value.text
        );
        let is_result = self.needs.fallible.contains(&pair);
        self.needs.pairs.insert(pair);
        Expression {
            text: format!(
                "{target}::{}({argument})",
                if is_result { "try_from" } else { "from" }
            ),
            is_result,
        }
    }

    fn container(
        &mut self,
        old: &Type,
        new: &Type,
        value: &Value,
        what: &str,
    ) -> Option<Expression> {
        let (receiver, each) = (value.receiver(), self.by_way("into_iter", "iter"));
        let collect = |closure: String, is_result| {
            let target = if is_result { "::<Result<_, _>>" } else { "" };
            Expression {
                text: format!("{receiver}.{each}().map({closure}).collect{target}()"),
                is_result,
            }
        };
        match (old.outside()?, new.inner()) {
            (("Option", [old]), [new]) => {
                let item = self.item(old, new, "item", what)?;
                let text = format!(
                    "{receiver}{}.map({}){}",
                    self.by_way("", ".as_ref()"),
                    item.closure(),
                    if item.is_result { ".transpose()" } else { "" }
                );
                Some(Expression { text, ..item })
            }
            (("Box", [old]), [new]) => {
                let inside = Value {
                    text: self.by_way(format!("*{receiver}"), format!("{receiver}.as_ref()")),
                    is_reference: self.way == Way::Down,
                };
                let inner = self.convert(old, new, &inside, what)?;
                Some(Expression {
                    text: if inner.is_result {
                        format!("{}.map(Box::new)", inner.text)
                    } else {
                        format!("Box::new({})", inner.text)
                    },
                    ..inner
                })
            }
            (("Personal", [old]), [new]) if self.way == Way::Up => {
                Some(Expression::plain(format!(
                    "{receiver}.map({})",
                    self.item(old, new, "item", what)?.closure()
                )))
            }
            (("Vec" | "VecDeque" | "BTreeSet" | "HashSet" | "IndexSet", [old]), [new]) => {
                let item = self.item(old, new, "item", what)?;
                Some(collect(item.closure(), item.is_result))
            }
            (("BTreeMap" | "HashMap" | "IndexMap", [old_key, old]), [new_key, new]) => {
                let entry = Expression::tuple(&[
                    self.item(old_key, new_key, "key", what)?,
                    self.item(old, new, "value", what)?,
                ]);
                Some(collect(
                    format!("|(key, value)| {}", entry.text),
                    entry.is_result,
                ))
            }
            _ => None,
        }
    }

    /// For a value that has become optional.
    fn optional(
        &mut self,
        old: &Type,
        new: &Type,
        value: &Value,
        what: &str,
    ) -> Option<Expression> {
        if self.way == Way::Up {
            return Some(Expression::plain(format!(
                "Some({})",
                self.convert(old, new, value, what)?.text
            )));
        }
        let needed = format!(".ok_or({:?})", format!("{what} is missing"));
        if old == new {
            let own = self.same(old, value);
            return Some(Expression::result(
                Value {
                    text: own,
                    is_reference: false,
                }
                .receiver()
                .replace("(*item)", "item")
                    + &needed,
            ));
        }
        let item = self
            .item(old, new, "item", what)
            .filter(|item| !item.is_result)?;
        Some(Expression::result(format!(
            "{}.as_ref().map({}){needed}",
            value.receiver(),
            item.closure()
        )))
    }

    fn number(&self, old: &str, new: &str, value: &Value, what: &str) -> Option<Expression> {
        let integer = |name: &str| {
            Some((
                name.starts_with('i'),
                name.strip_prefix(['i', 'u'])?.parse::<u8>().ok()?,
            ))
        };
        let is_wider = match integer(old).zip(integer(new)) {
            Some(((was_signed, had), (is_signed, has))) => has > had && (is_signed || !was_signed),
            None => (old, new) == ("f32", "f64"),
        };
        let number = value.copied();
        is_wider.then(|| match (self.way, old) {
            (Way::Up, _) => Expression::plain(format!("{new}::from({number})")),
            (Way::Down, "f32") => Expression::result(format!(
                "Some({number} as f32).filter(|rounded| rounded.is_finite()).ok_or({:?})",
                format!("{what} needs an f64")
            )),
            (Way::Down, _) => Expression::result(format!("{old}::try_from({number})")),
        })
    }
}
