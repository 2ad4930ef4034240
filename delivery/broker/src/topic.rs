//! The name of the topic, subject or routing key of each aggregate.

#[derive(Clone, Debug)]
pub struct TopicTemplate(pub String);

impl TopicTemplate {
    pub fn fill(&self, aggregate: &str) -> String {
        self.0.replace("{aggregate}", aggregate)
    }

    /// Whether every broker takes it, for every aggregate.
    pub fn check(&self) -> Result<(), &'static str> {
        let is_name = |part: &str| {
            !part.is_empty()
                && part
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
        };
        if self.fill("a").split('.').all(is_name) && self.fill(&"a".repeat(200)).len() <= 249 {
            return Ok(());
        }
        Err(
            "must have only letters, digits, `_`, `-`, single dots and one `{aggregate}`, which counts as 200 of its 249 bytes",
        )
    }
}

impl Default for TopicTemplate {
    fn default() -> Self {
        Self("outbox.event.{aggregate}".to_owned())
    }
}
