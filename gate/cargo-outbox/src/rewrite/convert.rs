//! The impls between released types and today's. What they cannot know is a compile error that says what to write.

use quote::ToTokens;
use syn::{Field, Fields};

use super::attributes::{conditions, setting};
use super::expression::{ERROR, Needs, Pair, Value, Way, Writer};
use super::freeze::Frozen;
use super::tree::{Id, Reach};
use super::types::{Scope, Type};

/// A generic type that holds a larger instance of itself would never end.
const MAX_IMPLS: usize = 10_000;

pub struct Conversion {
    pub code: String,
    /// Today's type, if the impl must stand beside it to see its fields.
    pub beside: Option<Id>,
}

/// The impls for `events`, and for all the types that those need. It also gives the types that must be `Clone`.
pub fn impls(frozen: &Frozen, events: &[Pair], way: Way) -> (Vec<Conversion>, Vec<Id>) {
    let mut needs = Needs {
        pairs: events.iter().cloned().collect(),
        ..Needs::default()
    };
    loop {
        let before = needs.clone();
        let pairs = events
            .iter()
            .chain(before.pairs.iter().filter(|pair| !events.contains(pair)));
        let written = pairs
            .filter_map(|pair| conversion(frozen, pair, way, &mut needs))
            .collect();
        if needs == before || needs.pairs.len() > MAX_IMPLS {
            return (written, needs.cloned.into_iter().collect());
        }
    }
}

fn conversion(frozen: &Frozen, pair: &Pair, way: Way, needs: &mut Needs) -> Option<Conversion> {
    let (old, new) = (frozen.definition(&pair.0)?, frozen.definition(&pair.1)?);
    let home = &new.item.module;
    let has_private_field = matches!(&new.item.syntax, syn::Item::Struct(own) if own.fields.iter().any(|field| Reach::of(&field.vis) == Reach::Module));
    let is_hidden = (has_private_field || new.item.reach == Reach::Module)
        && home[0] == frozen.module[0]
        && !frozen.module.starts_with(home);
    let module = if is_hidden { home } else { &frozen.module };
    let mut body = Body {
        writer: Writer {
            frozen,
            way,
            module,
            needs,
        },
        old: &old,
        new: &new,
        may_fail: false,
    };
    let source = frozen.name(if way == Way::Up { &pair.0 } else { &pair.1 }, module);
    let has_own_rules = |scope: &Scope| {
        let reads_by_hand = |part: &&_| {
            scope
                .tree
                .impl_header(part)
                .is_some_and(|(name, _)| name == "Deserialize")
        };
        setting(scope.item.attributes(), "serde", &["try_from", "from"]).is_some()
            || scope.tree.parts(&scope.item.id()).iter().any(reads_by_hand)
    };
    let (statements, value) = match (&old.item.syntax, &new.item.syntax) {
        _ if has_own_rules(&old) || has_own_rules(&new) => (
            String::new(),
            body.hole(&format!("convert `{}` by its own rules", new.item.name)),
        ),
        (syn::Item::Struct(was), syn::Item::Struct(is)) => {
            let value = |member: &str| Value {
                text: format!("{}.{member}", if way == Way::Up { "old" } else { "new" }),
                is_reference: false,
            };
            body.construct("Self", [&was.fields, &is.fields], &value)
        }
        (syn::Item::Enum(was), syn::Item::Enum(is)) => (String::new(), body.arms(&source, was, is)),
        _ => (
            String::new(),
            body.hole(&format!(
                "convert `{}`, which is another kind of type now",
                new.item.name
            )),
        ),
    };
    let (may_fail, [was, is]) = (
        body.may_fail,
        [&pair.0, &pair.1].map(|one| frozen.spell(one, module)),
    );
    let code = match way {
        Way::Up => format!(
            "impl From<{was}> for {is} {{\nfn from(old: {was}) -> Self {{\n{statements}{value}\n}}\n}}"
        ),
        Way::Down if may_fail => {
            needs.fallible.insert(pair.clone());
            format!(
                "impl TryFrom<&{is}> for {was} {{\ntype Error = {ERROR};\n\nfn try_from(new: &{is}) -> Result<Self, Self::Error> {{\n{statements}Ok({value})\n}}\n}}"
            )
        }
        Way::Down => format!(
            "impl From<&{is}> for {was} {{\nfn from(new: &{is}) -> Self {{\n{statements}{value}\n}}\n}}"
        ),
    };
    let is_unused = way == Way::Down
        && !code.contains("new.")
        && !code.contains("match new")
        && !code.contains("compile_error!");
    let code = if is_unused {
        code.replace("(new: ", "(_: ")
    } else {
        code
    };
    Some(Conversion {
        code: conditions(new.item.attributes(), new.tree.source(new.item).1) + &code,
        beside: is_hidden.then(|| new.item.id()),
    })
}

struct Body<'b> {
    writer: Writer<'b>,
    old: &'b Scope<'b>,
    new: &'b Scope<'b>,
    may_fail: bool,
}

/// Each field with its name or its number.
fn members(fields: &Fields) -> Vec<(String, &Field)> {
    fields
        .members()
        .map(|member| member.to_token_stream().to_string())
        .zip(fields)
        .collect()
}

fn find<'f>(members: &[(String, &'f Field)], name: &str) -> Option<&'f Field> {
    members
        .iter()
        .find(|(other, _)| other == name)
        .map(|(_, field)| *field)
}

fn is_skipped(field: &Field) -> bool {
    setting(&field.attrs, "serde", &["skip", "skip_serializing"]).is_some()
}

impl Body<'_> {
    fn hole(&self, task: &str) -> String {
        let way_out = if self.writer.way == Way::Up {
            ""
        } else {
            ", or remove `downcast_to` and deploy readers first"
        };
        format!("compile_error!({:?})", format!("{task}{way_out}"))
    }

    /// The statements that come first, and the expression that makes `target`. `value` gives a field of the source.
    fn construct(
        &mut self,
        target: &str,
        [was, is]: [&Fields; 2],
        value: &dyn Fn(&str) -> Value,
    ) -> (String, String) {
        let (olds, news, is_up) = (members(was), members(is), self.writer.way == Way::Up);
        let is_kept = |name: &str| {
            find(&olds, name)
                .zip(find(&news, name))
                .filter(|(old, new)| is_skipped(old) || !is_skipped(new))
        };
        let spell = |members: &[(String, &Field)]| {
            let lone = members.iter().filter(|(name, _)| is_kept(name).is_none());
            lone.map(|(name, _)| format!("`{}`", value(name).text))
                .collect::<Vec<_>>()
                .join(" and ")
        };
        let (fields, own, scope, leftover) = if is_up {
            (is, &news, self.new, spell(&olds))
        } else {
            (was, &olds, self.old, spell(&news))
        };
        let (mut values, mut has_named_leftover) = (Vec::new(), false);
        for (name, field) in own {
            let what = format!("`{}.{name}`", self.new.item.name);
            let expression = match is_kept(name) {
                Some((old, new)) => self.kept([old, new], &value(name), &what),
                None => self
                    .when_absent(field)
                    .filter(|_| is_up && leftover.is_empty())
                    .unwrap_or_else(|| {
                        has_named_leftover = true;
                        self.hole(&format!(
                            "write the {} {what}{}{leftover}",
                            if is_up { "new" } else { "old" },
                            if leftover.is_empty() { "" } else { ", from " }
                        ))
                    }),
            };
            let label = if field.ident.is_none() || expression == *name {
                String::new()
            } else {
                format!("{name}: ")
            };
            values.push(format!(
                "{}{label}{expression},\n",
                conditions(&field.attrs, scope.tree.source(scope.item).1)
            ));
        }
        let statements = if is_up && !leftover.is_empty() && !has_named_leftover {
            self.hole(&format!("{leftover} has no place in the new version: keep it somewhere, or delete this line to drop it")) + ";\n"
        } else {
            String::new()
        };
        let value = match fields {
            Fields::Named(_) => format!("{target} {{\n{}}}", values.concat()),
            Fields::Unnamed(_) => format!(
                "{target}({})",
                values.concat().trim_end_matches([',', '\n'])
            ),
            Fields::Unit => target.to_owned(),
        };
        (statements, value)
    }

    fn kept(&mut self, [old, new]: [&Field; 2], value: &Value, what: &str) -> String {
        let frozen = self.writer.frozen;
        let (was, is) = (
            frozen.type_of(&old.ty, self.old),
            frozen.type_of(&new.ty, self.new),
        );
        if let Some(expression) = self.writer.convert(&was, &is, value, what) {
            self.may_fail |= expression.is_result;
            return expression.value();
        }
        let [from, to] = if self.writer.way == Way::Up {
            [&was, &is]
        } else {
            [&is, &was]
        }
        .map(|one: &Type| frozen.spell(one, self.writer.module));
        self.hole(&format!(
            "turn `{}` from `{from}` into `{to}`; if that can fail, make this impl `TryFrom`",
            value.text
        ))
    }

    /// What serde itself would give a new field that stored events lack.
    fn when_absent(&self, field: &Field) -> Option<String> {
        match setting(&field.attrs, "serde", &["default", "skip"]) {
            Some(setting) => (setting.len() == 1).then(|| "Default::default()".to_owned()),
            None => (self.writer.frozen.type_of(&field.ty, self.new).outside()?.0 == "Option")
                .then(|| "None".to_owned()),
        }
    }

    fn arms(&mut self, source: &str, was: &syn::ItemEnum, is: &syn::ItemEnum) -> String {
        let is_up = self.writer.way == Way::Up;
        let ((own, scope), other) = if is_up {
            ((was, self.old), is)
        } else {
            ((is, self.new), was)
        };
        let has_lost_one = was
            .variants
            .iter()
            .any(|old| is.variants.iter().all(|new| new.ident != old.ident));
        let mut arms = String::new();
        for variant in &own.variants {
            let (name, counterpart) = (
                &variant.ident,
                other.variants.iter().find(|one| one.ident == variant.ident),
            );
            let binding = |member: &str| match member.parse::<usize>() {
                Ok(_) if variant.fields.len() == 1 => "value".to_owned(),
                Ok(index) => format!("value{index}"),
                Err(_) => member.to_owned(),
            };
            let outcome = match counterpart {
                Some(other) => {
                    let fields = if is_up {
                        [&variant.fields, &other.fields]
                    } else {
                        [&other.fields, &variant.fields]
                    };
                    let (statements, value) =
                        self.construct(&format!("Self::{name}"), fields, &|member| Value {
                            text: binding(member),
                            is_reference: !is_up,
                        });
                    if statements.is_empty() {
                        value
                    } else {
                        format!("{{\n{statements}{value}\n}}")
                    }
                }
                None if is_up || has_lost_one => {
                    self.hole(&format!("say which variant `{name}` becomes"))
                }
                None => {
                    self.may_fail = true;
                    format!(
                        "return Err({:?}.into())",
                        format!("the variant `{name}` is new")
                    )
                }
            };
            let is_used = |member: &str| {
                outcome.contains("compile_error!")
                    || counterpart
                        .is_some_and(|other| find(&members(&other.fields), member).is_some())
            };
            let bound = |(member, field): &(String, &Field)| match (is_used(member), &field.ident) {
                (true, _) => {
                    conditions(&field.attrs, scope.tree.source(scope.item).1) + &binding(member)
                }
                (false, Some(_)) => format!("{member}: _"),
                (false, None) => "_".to_owned(),
            };
            let bindings = members(&variant.fields)
                .iter()
                .map(bound)
                .collect::<Vec<_>>()
                .join(", ");
            let pattern = match variant.fields {
                Fields::Named(_) => format!(" {{ {bindings} }}"),
                Fields::Unnamed(_) => format!("({bindings})"),
                Fields::Unit => String::new(),
            };
            arms.extend([
                conditions(&variant.attrs, scope.tree.source(scope.item).1),
                format!("{source}::{name}{pattern} => {outcome},\n"),
            ]);
        }
        format!("match {} {{\n{arms}}}", if is_up { "old" } else { "new" })
    }
}
