//! A case for tools that take SQL: a table of its own, whose rows it adds, changes and deletes.

use serde_json::Value;

use super::record::{Field, Term};
use super::script::{Call, Script};
use crate::author::generate::explore::names::{self, any_among};
use crate::author::generate::explore::{Obstacle, Operation, Reply, Slot};
use crate::author::generate::without_model::expectation;

impl<'a> Script<'a, '_> {
    /// Only statements that every dialect has are used.
    pub async fn use_own_table(&mut self) -> Result<(), Obstacle> {
        self.is_setting_up = false;
        let table = self.new_mark("table");
        let [first, second, changed] = ["first", "second", "changed"].map(|word| self.new_mark(word));
        self.execute(
            &format!("CREATE TABLE {table} (id INTEGER, label VARCHAR(80))"),
            "create table",
        )
        .await?;
        let outcome = self.use_rows(&table, [&first, &second, &changed]).await;
        match self.send_sql(&format!("DROP TABLE {table}"), "drop delete").await {
            Ok((call, _)) => {
                let mut step = call.step();
                step["allow_error"] = true.into();
                self.teardown.push(step);
            }
            Err(_) => self
                .knowledge
                .left_behind
                .borrow_mut()
                .extend(self.used.first().cloned()),
        }
        outcome
    }

    async fn use_rows(&mut self, table: &str, [first, second, changed]: [&str; 3]) -> Result<(), Obstacle> {
        self.show_table(table).await;
        let select = |id: u8| format!("SELECT label FROM {table} WHERE id = {id}");
        self.execute(
            &format!("INSERT INTO {table} (id, label) VALUES (1, '{first}'), (2, '{second}')"),
            "insert",
        )
        .await?;
        self.query(&select(1), first, second).await?;
        self.execute(
            &format!("UPDATE {table} SET label = '{changed}' WHERE id = 1"),
            "update",
        )
        .await?;
        self.query(&select(1), changed, first).await?;
        self.query(&select(2), second, changed).await?;
        self.execute(&format!("DELETE FROM {table} WHERE id = 1"), "delete")
            .await?;
        self.query(&format!("SELECT label FROM {table}"), second, changed).await
    }

    /// Tries the tools that take SQL, first those that speak of the statement. Only a query goes to one that reads.
    async fn send_sql(&mut self, statement: &str, words: &str) -> Result<(Call<'a>, Reply), Obstacle> {
        let is_query = statement.starts_with("SELECT");
        let mut takers: Vec<&Operation> = self
            .knowledge
            .operations
            .iter()
            .filter(|operation| operation.sql_slot.is_some())
            .collect();
        let speaks_of_it = |text: &str| any_among(&names::words(text), words);
        takers.sort_by_key(|taker| {
            (
                !speaks_of_it(&taker.label),
                !speaks_of_it(taker.description()),
                taker.reads() != is_query,
            )
        });
        let mut obstacle = Obstacle::NoValue {
            parameter: "sql".to_owned(),
        };
        for operation in takers {
            let field = |(position, slot): (usize, &Slot)| {
                let value = if operation.sql_slot == Some(position) {
                    statement.into()
                } else {
                    self.context_value(slot)?
                };
                Some(Field {
                    slot: slot.clone(),
                    term: Term::plain(value),
                    is_link: false,
                })
            };
            let call = Call {
                operation,
                fields: operation.slots.iter().enumerate().filter_map(field).collect(),
            };
            let arguments = call.arguments();
            let is_for_reading = operation
                .classification
                .is_some_and(|class| class.is_declared_reading())
                || operation.phrase.verb == "read";
            if is_for_reading && !is_query {
                continue;
            }
            let reply = self.prober.write(operation, &arguments).await;
            match reply.refusal.clone() {
                None => return Ok((call, reply)),
                Some(refusal) => {
                    obstacle = Obstacle::Refused {
                        parameters: Vec::new(),
                        arguments,
                        refusal,
                    }
                }
            }
        }
        Err(obstacle)
    }

    async fn execute(&mut self, statement: &str, words: &str) -> Result<(), Obstacle> {
        let (call, reply) = self.send_sql(statement, words).await?;
        let mut stability = self.stability(&call);
        // The rows of a table of the case's own are as many each time.
        stability.counts_change = false;
        self.add(&call, &reply, stability.of_reply(&reply));
        Ok(())
    }

    async fn query(&mut self, statement: &str, wanted: &str, unwanted: &str) -> Result<(), Obstacle> {
        let (call, reply) = self.send_sql(statement, "read select").await?;
        let expect = vec![serde_json::json!({"contains": wanted}), expectation::lacking(unwanted)];
        if reply.content().contains(wanted) && !reply.content().contains(unwanted) {
            self.add(&call, &reply, expect);
        } else {
            let reason = format!(
                "`{}` does not show the rows as they were written",
                call.operation.name()
            );
            self.accuse(&call, &reply, expect, reason);
        }
        Ok(())
    }

    /// Asks the tools that list tables or describe one.
    async fn show_table(&mut self, table: &str) {
        let is_about_tables = |operation: &&Operation| {
            let has_word = any_among(&operation.phrase.nouns, "table schema column");
            operation.reads() && operation.sql_slot.is_none() && has_word
        };
        for operation in self.knowledge.operations.iter().filter(is_about_tables) {
            let mut fields = Vec::new();
            for slot in operation.required_slots() {
                let takes_table = any_among(&slot.words, "table") || slot.words == ["name"];
                let value: Option<Value> = if takes_table {
                    Some(table.into())
                } else {
                    self.context_value(slot)
                };
                fields.extend(value.map(|value| Field {
                    slot: slot.clone(),
                    term: Term::plain(value),
                    is_link: takes_table,
                }));
            }
            let wanted = if fields.iter().any(|field| field.is_link) {
                "label"
            } else {
                table
            };
            let call = Call { operation, fields };
            let reply = self.prober.read(operation, &call.arguments()).await;
            if reply.is_success() && reply.content().contains(wanted) {
                self.add(&call, &reply, vec![serde_json::json!({"contains": wanted})]);
            }
        }
    }
}
