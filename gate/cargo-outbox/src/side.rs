//! The files on one side of a `diff`.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use outbox_contract::contract::Contract;
use outbox_contract::file;
use outbox_contract::plain::{Bundle, Folder, declared_id};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::files;

/// Schemas, by their paths within the side.
pub type Documents = BTreeMap<String, (PathBuf, Value)>;

pub struct Side {
    folder: PathBuf,
    names: Vec<String>,
    compared: BTreeMap<String, (PathBuf, Rc<Value>)>,
    ids: HashMap<String, Vec<String>>,
    referred: RefCell<HashMap<String, Rc<Value>>>,
}

impl Side {
    pub fn folder(folder: &Path) -> Result<Self> {
        let names = files::list(folder, "json")?.into_iter();
        Self::read(folder, names.map(|name| (folder.join(&name), name)))
    }

    /// Its neighbours are read only if it refers to them.
    pub fn file(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let folder = path.parent().unwrap_or(path);
        Self::read(folder, [(path.to_owned(), name.into_owned())])
    }

    /// Of the files to compare.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The files with `x-outbox`.
    pub fn contracts(&self) -> Result<Documents> {
        let ours = self.compared.iter();
        ours.filter(|(_, (_, schema))| Contract::is_declared_by(schema))
            .map(|(name, (path, schema))| {
                let schema = file::self_contained(Value::clone(schema), &self.display(name))?;
                Ok((name.clone(), (path.clone(), schema)))
            })
            .collect()
    }

    /// `name` is one of [`Self::names`].
    pub fn bundle(&self, name: &str) -> Result<Bundle> {
        Bundle::new(name, Rc::clone(&self.compared[name].1), self)
    }

    fn read(folder: &Path, files: impl IntoIterator<Item = (PathBuf, String)>) -> Result<Self> {
        let (mut compared, mut ids) = (BTreeMap::new(), HashMap::<_, Vec<_>>::new());
        for (path, name) in files {
            let schema = parse(&path)?;
            if let Some(id) = declared_id(&name, &schema) {
                ids.entry(id).or_default().push(name.clone());
            }
            compared.insert(name, (path, schema));
        }
        Ok(Self {
            folder: folder.to_owned(),
            names: compared.keys().cloned().collect(),
            compared,
            ids,
            referred: RefCell::default(),
        })
    }
}

impl Folder for Side {
    type Error = Error;

    fn load(&self, name: &str) -> Result<Option<Rc<Value>>> {
        if let Some(schema) = self.referred.borrow().get(name) {
            return Ok(Some(Rc::clone(schema)));
        }
        // The folder of `old.json` is the empty path.
        let folder = Path::new(".").join(&self.folder);
        let is_inside = (folder.canonicalize().ok())
            .zip(folder.join(name).canonicalize().ok())
            .is_some_and(|(folder, real)| real.starts_with(folder) && real.is_file());
        if !is_inside {
            return Ok(None);
        }
        let schema = parse(&self.folder.join(name))?;
        self.referred
            .borrow_mut()
            .insert(name.to_owned(), Rc::clone(&schema));
        Ok(Some(schema))
    }

    fn with_id(&self, id: &str) -> &[String] {
        self.ids.get(id).map_or(&[], Vec::as_slice)
    }

    fn display(&self, name: &str) -> String {
        self.folder.join(name).display().to_string()
    }
}

fn parse(path: &Path) -> Result<Rc<Value>> {
    let document = file::parse_document(&files::read(path)?, &path.display().to_string())?;
    Ok(Rc::new(document))
}
