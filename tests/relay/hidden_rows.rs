//! Rows that PostgreSQL will not show a relay.

use outbox_relay::{Outbox, Selection};
use outbox_testbed::{Postgres, run};

use crate::rig::{INSERT, Rig, suite, until};

suite! { [postgres]
    async fn row_level_security_is_an_error_unless_a_policy_shows_every_row(rig) {
        let role = format!("relay_{}", rig.url.rsplit('/').next().unwrap());
        rig.sql(format!(
            "CREATE ROLE {role} LOGIN REPLICATION; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}; \
             GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO {role}"
        ))
        .await;
        // The owner makes the publication.
        rig.start().await.stop().await;
        let outbox = Outbox::connect(&rig.url.replace("postgres@", &format!("{role}@"))).await.unwrap();
        let relay = rig.run(rig.relay_on(outbox.clone())).await;
        rig.sql("ALTER TABLE outbox ENABLE ROW LEVEL SECURITY; CREATE POLICY some_rows ON outbox USING (aggregateid = 'other')").await;
        rig.enqueue_many("order", "'k'", 3).await;
        until("it fails, or has dropped the stamps", async || {
            relay.monitor.stats().error().is_some_and(|error| error.contains("row-level security"))
                || rig.count("outbox_queue").await == 0
        })
        .await;
        assert_eq!(rig.count("outbox_queue").await, 3);
        let refusal = rig.relay_on(outbox.clone()).run().await.unwrap_err().to_string();
        assert_eq!(outbox.status().await.unwrap_err().to_string(), refusal);

        rig.sql(refusal.split_once("run: ").unwrap().1).await;
        rig.enqueue("k", 4).await;
        rig.until_empty().await;
        rig.sink.assert_in_order(4);
        assert_eq!(outbox.status().await.unwrap().pending, 0);
    }

    async fn a_byte_that_is_not_utf_8_holds_only_its_key(rig) {
        // 0x81 is no character in either.
        for encoding in ["SQL_ASCII", "WIN1252"] {
            let name = format!("{}_{}", rig.url.rsplit('/').next().unwrap(), encoding.to_lowercase());
            rig.sql(format!("CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")).await;
            let rig = Rig::on(format!("{}/{name}", rig.url.rsplit_once('/').unwrap().0)).await.in_mode(rig.mode);
            let _relay = rig.start().await;
            let bad = format!("{INSERT} VALUES ('order', 'bad', 'Noted', 1, convert_from('\\x228122', '{encoding}')::json)");
            rig.enqueue("bad", 1).await;
            run(Postgres::shared().client("psql").args([&rig.url, "--command", &bad]));
            rig.enqueue("bad", 3).await;
            rig.sql(format!("{INSERT} VALUES ('order', 'good', 'Noted', 1, '\"é\"')")).await;
            rig.enqueue_many("order", "n", 100).await;
            rig.until_rows("outbox", 2).await;
            assert!(rig.sink.messages().iter().any(|message| message.payload() == "\"é\"".as_bytes()));
            assert_eq!(rig.sink.numbers("bad"), [1]);

            let dead = rig.outbox.status().await.unwrap().parked;
            assert!(dead.len() == 1 && dead[0].error.contains("UTF-8"), "{dead:?}");
            assert!(rig.outbox.dead_payload(dead[0].id).await.is_ok());
            rig.outbox.discard(&Selection::All, "").await.unwrap();
            rig.sink.until("bad", &[1, 3]).await;
        }
    }
}
