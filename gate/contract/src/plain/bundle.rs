//! A schema and all that it refers to, in one spelling and with only the keywords that constrain.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Value, json};

use super::dialect::{Dialect, Holds, Keywords, Respelled};
use super::document::{Document, join};
use crate::error::Error;
use crate::json::{child, fragment_pointer};

/// The files that a reference may lead to, by their paths within the folder.
pub trait Folder {
    type Error: From<Error>;

    /// `None` for what is no file inside the folder.
    fn load(&self, name: &str) -> Result<Option<Rc<Value>>, Self::Error>;
    /// The files with this [`declared_id`](super::declared_id).
    fn with_id(&self, id: &str) -> &[String];
    /// A file's name for messages.
    fn display(&self, name: &str) -> String;
}

#[derive(Clone)]
pub struct Bundle {
    /// The root comes first. A `$ref` holds an index into these.
    pub(super) definitions: Vec<Value>,
    pub(super) dialects: Vec<Dialect>,
}

impl Bundle {
    /// The schema and all that it refers to, to tell one bundle from another.
    pub fn to_value(&self) -> Value {
        self.definitions.clone().into()
    }

    pub fn new<F: Folder>(name: &str, schema: Rc<Value>, folder: &F) -> Result<Self, F::Error> {
        let mut bundler = Bundler {
            folder,
            documents: Vec::new(),
            targets: vec![(0, String::new())],
            indexes: HashMap::from([((0, String::new()), 0)]),
            dynamic: Vec::new(),
        };
        bundler.add(name, schema)?;
        let mut definitions = Vec::new();
        while let Some((document, pointer)) = bundler.targets.get(definitions.len()).cloned() {
            let root = Rc::clone(&bundler.documents[document].schema);
            let schema = root.pointer(&pointer).unwrap_or(&Value::Null);
            definitions.push(bundler.schema(document, &pointer, schema)?);
        }
        bundler.refuse_loops(&definitions)?;
        bundler.refuse_rival_anchors()?;
        let resources = bundler.documents.iter().flat_map(|file| &file.resources);
        let mut dialects: Vec<_> = resources.map(|resource| resource.dialect).collect();
        dialects.dedup();
        Ok(Self {
            definitions,
            dialects,
        })
    }
}

/// A document's index, and a pointer into it.
type Place = (usize, String);

struct Bundler<'f, F> {
    folder: &'f F,
    documents: Vec<Document>,
    targets: Vec<Place>,
    indexes: HashMap<Place, usize>,
    /// The dynamic anchors that were taken for plain ones.
    dynamic: Vec<String>,
}

impl<F: Folder> Bundler<'_, F> {
    fn add(&mut self, name: &str, schema: Rc<Value>) -> Result<usize, Error> {
        let root = self.documents.first();
        let dialect = root.map_or(Dialect::Unstated, |root| root.resources[0].dialect);
        let document = Document::new(name, schema, dialect).ok_or_else(|| Error::Unsupported {
            file: self.folder.display(name),
            cause: "a draft before 4",
            fix: "rewrite it in a later draft",
        })?;
        self.documents.push(document);
        Ok(self.documents.len() - 1)
    }

    fn schema(&mut self, document: usize, at: &str, schema: &Value) -> Result<Value, F::Error> {
        let written = match schema {
            Value::Bool(_) => return Ok(schema.clone()),
            Value::Object(keywords) => keywords,
            _ => {
                return Err(self
                    .mistake(document, at, "an object, true or false")
                    .into());
            }
        };
        let file = &self.documents[document];
        let dialect = file.resources[file.resource_at(at)].dialect;
        let mut found = Vec::new();
        for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
            if let Some(reference) = written.get(keyword).filter(|_| dialect.has(keyword)) {
                let reference = reference
                    .as_str()
                    .ok_or_else(|| self.mistake(document, &child(at, keyword), "a string"))?;
                let index = self.follow(document, at, reference, keyword != "$ref")?;
                found.push(("$ref".to_owned(), index.into()));
            }
        }
        if found.is_empty() || !dialect.ref_stands_alone() {
            let respelled = dialect.respell(written).map_err(|mistake| {
                self.mistake(document, &child(at, &mistake.keyword), mistake.expected)
            })?;
            for Respelled {
                keyword,
                step,
                mut value,
            } in respelled
            {
                let at = format!("{at}{step}");
                match (Holds::of(&keyword), &mut value) {
                    (Holds::Schema, inner) => *inner = self.schema(document, &at, inner)?,
                    (Holds::Schemas, Value::Array(items)) => {
                        for (index, inner) in items.iter_mut().enumerate() {
                            *inner = self.schema(document, &format!("{at}/{index}"), inner)?;
                        }
                    }
                    (Holds::NamedSchemas, Value::Object(members)) => {
                        for (name, inner) in members {
                            *inner = self.schema(document, &child(&at, name), inner)?;
                        }
                    }
                    _ => {}
                }
                found.push((keyword, value));
            }
        }
        Ok(assemble(found))
    }

    /// The index of the definition that a reference leads to.
    fn follow(
        &mut self,
        from: usize,
        at: &str,
        reference: &str,
        dynamic: bool,
    ) -> Result<usize, F::Error> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        // Some tools write a neighbour's name so.
        let address = address
            .strip_prefix("file://")
            .filter(|name| !name.starts_with('/') && self.folder.with_id(address).is_empty())
            .unwrap_or(address);
        let (document, resource) =
            self.resource(from, at, address)?
                .ok_or_else(|| Error::Outside {
                    file: self.display(from),
                    reference: reference.to_owned(),
                })?;
        let file = &self.documents[document];
        let resource = &file.resources[resource];
        let anchor = resource.anchors.iter().find(|found| found.name == fragment);
        let pointer = match fragment_pointer(&format!("#{fragment}")) {
            // Generators give every subschema an id, and still point from the file's root.
            Some(pointer) => [format!("{}{pointer}", resource.pointer), pointer]
                .into_iter()
                .find(|pointer| file.schema.pointer(pointer).is_some()),
            None => anchor.map(|anchor| anchor.pointer.clone()),
        };
        let pointer =
            pointer.ok_or_else(|| self.malformed(from, format!("`{reference}` leads nowhere")))?;
        let mut place = (document, pointer);
        if dynamic && anchor.is_some_and(|anchor| anchor.dynamic) {
            let mut outermost = self.documents[0].resources[0].anchors.iter();
            match outermost.find(|anchor| anchor.dynamic && anchor.name == fragment) {
                Some(anchor) => place = (0, anchor.pointer.clone()),
                None => self.dynamic.push(fragment.to_owned()),
            }
        }
        Ok(*self.indexes.entry(place).or_insert_with_key(|place| {
            self.targets.push(place.clone());
            self.targets.len() - 1
        }))
    }

    /// The document and the resource at an address: by id, and else by path.
    fn resource(
        &mut self,
        from: usize,
        at: &str,
        address: &str,
    ) -> Result<Option<(usize, usize)>, F::Error> {
        let file = &self.documents[from];
        let own = file.resource_at(at);
        if address.is_empty() {
            return Ok(Some((from, own)));
        }
        let uri = join(&file.resources[own].uri, address).unwrap_or_default();
        if let Some(resource) = file.resources.iter().position(|found| found.uri == uri) {
            return Ok(Some((from, resource)));
        }
        let name = match (self.folder.with_id(&uri), file.neighbour(address)) {
            ([only], _) => only.clone(),
            (named, Some(name)) if named.is_empty() || named.contains(&name) => name,
            ([first, second, ..], _) => {
                let cause = format!("`{address}` is the id of both {first} and {second}");
                return Err(self.malformed(from, cause).into());
            }
            _ => return Ok(None),
        };
        if let Some(document) = self.documents.iter().position(|file| file.name == name) {
            return Ok(Some((document, 0)));
        }
        match self.folder.load(&name)? {
            Some(schema) => Ok(Some((self.add(&name, schema)?, 0))),
            None => Ok(None),
        }
    }

    fn refuse_loops(&self, definitions: &[Value]) -> Result<(), Error> {
        const MAX_LINKS: usize = 128;
        let next = |index: &usize| {
            let only = definitions[*index].as_object().filter(|all| all.len() == 1);
            usize::try_from(only?.get("$ref")?.as_u64()?).ok()
        };
        let endless = (0..definitions.len()).find(|start| {
            std::iter::successors(Some(*start), next)
                .nth(MAX_LINKS)
                .is_some()
        });
        endless.map_or(Ok(()), |index| {
            let (document, pointer) = &self.targets[index];
            let cause = format!(
                "`#{pointer}` starts a loop of references or a chain of over {MAX_LINKS}, which is never followed"
            );
            Err(self.malformed(*document, cause))
        })
    }

    fn refuse_rival_anchors(&self) -> Result<(), Error> {
        let has_rival = |name: &String| {
            let resources = self.documents.iter().flat_map(|file| &file.resources);
            let anchors = resources.flat_map(|resource| &resource.anchors);
            anchors
                .filter(|anchor| anchor.dynamic && anchor.name == *name)
                .count()
                > 1
        };
        if self.dynamic.iter().any(has_rival) {
            return Err(Error::Unsupported {
                file: self.display(0),
                cause: "a dynamic reference whose target depends on the way to it",
                fix: "use `$ref`",
            });
        }
        Ok(())
    }

    fn mistake(&self, document: usize, at: &str, expected: &str) -> Error {
        let cause = format!("it is not a JSON Schema at `{at}` (expected {expected})");
        self.malformed(document, cause)
    }

    fn malformed(&self, document: usize, cause: String) -> Error {
        let file = self.display(document);
        Error::Malformed { file, cause }
    }

    fn display(&self, document: usize) -> String {
        self.folder.display(&self.documents[document].name)
    }
}

/// Two spellings of one keyword, such as `const` and `enum`, both hold.
fn assemble(found: Vec<(String, Value)>) -> Value {
    let (mut keywords, mut repeated) = (Keywords::new(), Vec::new());
    for (keyword, value) in found {
        if keywords.contains_key(&keyword) {
            repeated.push(json!({keyword: value}));
        } else {
            keywords.insert(keyword, value);
        }
    }
    if !repeated.is_empty()
        && let Value::Array(all) = keywords.entry("allOf").or_insert(json!([]))
    {
        all.extend(repeated);
    }
    if keywords.is_empty() {
        Value::Bool(true)
    } else {
        keywords.into()
    }
}
