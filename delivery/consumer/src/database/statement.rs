//! Runs a statement whose first parameter is the consumer's name.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use outbox_runtime::__private::{Driver, Statement, execute, rows};

use crate::error::Error;

pub(crate) trait Connected: Send {
    fn session(&mut self) -> Session<'_>;
}

pub(crate) struct Session<'a> {
    pub driver: &'a mut dyn Driver,
    pub consumer: &'static str,
}

impl Session<'_> {
    pub fn reborrow(&mut self) -> Session<'_> {
        Session {
            driver: self.driver,
            consumer: self.consumer,
        }
    }

    /// Gives the number of rows changed.
    pub async fn execute<const P: usize>(
        &mut self,
        sql: impl Statement,
        parameters: [String; P],
    ) -> Result<u64, Error> {
        let parameters = self.after_name(parameters);
        execute(self.driver, sql, &parameters)
            .await
            .map_err(Error::driver)
    }

    pub async fn rows<const P: usize, const N: usize>(
        &mut self,
        sql: impl Statement,
        parameters: [String; P],
    ) -> Result<Vec<[String; N]>, Error> {
        let parameters = self.after_name(parameters);
        rows(self.driver, sql, &parameters)
            .await
            .map_err(Error::driver)
    }

    pub async fn row<const P: usize, const N: usize>(
        &mut self,
        sql: impl Statement,
        parameters: [String; P],
    ) -> Result<[String; N], Error> {
        self.rows(sql, parameters).await?.pop().ok_or_else(damaged)
    }

    pub async fn has_rows<const P: usize>(
        &mut self,
        sql: impl Statement,
        parameters: [String; P],
    ) -> Result<bool, Error> {
        Ok(!self.rows::<P, 1>(sql, parameters).await?.is_empty())
    }

    /// The only column of each row.
    pub async fn column<const P: usize, T: FromStr, C: FromIterator<T>>(
        &mut self,
        sql: impl Statement,
        parameters: [String; P],
    ) -> Result<C, Error> {
        self.rows(sql, parameters)
            .await?
            .into_iter()
            .map(|[text]| parse(&text))
            .collect()
    }

    fn after_name<const P: usize>(&self, parameters: [String; P]) -> Vec<String> {
        [self.consumer.to_owned()]
            .into_iter()
            .chain(parameters)
            .collect()
    }
}

/// A JSON array of strings.
pub(super) fn array(items: impl IntoIterator<Item = impl Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<serde_json::Value>()
        .to_string()
}

pub(super) fn seconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64())
}

pub(super) fn parse<T: FromStr>(text: &str) -> Result<T, Error> {
    text.parse().map_err(|_| damaged())
}

pub(super) fn damaged() -> Error {
    Error::database("a row of the consumer's tables has an unexpected form")
}
