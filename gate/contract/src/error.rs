//! Why a schema file cannot be used.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{file} is malformed: {cause}; correct it, or restore it with `git checkout`")]
    Malformed { file: String, cause: String },
    #[error("{file} is past a limit: {cause}; split the schema into smaller ones")]
    TooLarge { file: String, cause: String },
    #[error(
        "{file} refers to `{reference}`, and references outside the file are never followed: move that schema under `$defs`"
    )]
    Remote { file: String, reference: String },
    #[error(
        "{file} refers to `{reference}`, which is no file inside the compared folder and so is never followed: put that schema in the folder, or under `$defs`"
    )]
    Outside { file: String, reference: String },
    #[error("{file} uses {cause}, which cannot be compared: {fix}")]
    Unsupported {
        file: String,
        cause: &'static str,
        fix: &'static str,
    },
    #[error("{file} has format {format}, from a newer cargo-outbox: upgrade cargo-outbox")]
    NewerFormat { file: String, format: u64 },
}

/// Why a schema has no [`Model`](crate::shape::Model).
pub enum Unfit {
    Malformed(String),
    TooLarge(String),
}

impl Unfit {
    pub fn in_file(self, file: String) -> Error {
        match self {
            Self::Malformed(cause) => Error::Malformed { file, cause },
            Self::TooLarge(cause) => Error::TooLarge { file, cause },
        }
    }
}
