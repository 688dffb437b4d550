//! The table of keys in an endpoint's database, which has a row for each call that has written.
//!
//! The row commits with the call's effects. Its primary key makes a second attempt wait for the first, and then fail if
//! that has committed. A row is deleted only when its instance can no longer repeat the call.
//!
//! A repeat that ends without effect leaves a fence: a row without a result, which keeps an earlier attempt that was
//! only frozen from committing after all. Only the attempt that the instance is waiting for may remove it.

use std::{sync::atomic::AtomicBool, time::Duration};

use baton_connector::{Call, Context, Environment};
use baton_core::clock;
use baton_model::{InstanceId, json};
use jaq_json::Val;
use uuid::Uuid;

use crate::{
    failure::{Failure, ServerError},
    name::Name,
    pool::Pool,
    session::{Rows, Session, Step, Transaction, within},
    statement::Statement,
    tokens::Dialect,
};

pub const OPT_OUT: &str = "give the <sql> exactlyOnce=\"no\"";
/// It is stored as null, so most calls write their row only once.
pub const USUAL_RESULT: &[u8] = br#"[{"rowCount":1}]"#;
/// How a fence begins, which no result does. The rest tells it from other fences.
const FENCE: &str = "no effect ";
const TIMEOUT: Duration = Duration::from_secs(60);

/// What the row of a call holds.
pub enum Stored {
    Result(Vec<u8>),
    Fence(Val),
}

pub struct Keys {
    table: String,
    pub keep: Duration,
    /// This node has written to the table. Until it exists, no fence can be left in it.
    pub exists: AtomicBool,
    pub insert: Statement,
    create: Statement,
    update: Statement,
    select: Statement,
    fence: Statement,
    unfence: Statement,
    old: Statement,
    delete: Statement,
}

impl Keys {
    pub fn new(table: &Name, keep: Duration, dialect: Dialect) -> Result<Self, String> {
        let (table, parse) = (table.quoted(dialect), |sql: String| Statement::parse(&sql, dialect));
        let (id, time, text, engine) = match dialect {
            Dialect::Postgres => ("uuid", "timestamptz", "text", ""),
            Dialect::MySql => ("char(36) charset ascii", "datetime", "longtext charset utf8mb4", "engine = InnoDB"),
        };
        let own = "instance_id = :instance and call_key = :key";
        Ok(Self {
            create: parse(format!(
                "create table if not exists {table} (
                     instance_id {id} not null, call_key {id} not null, site {id} not null,
                     done_at {time} not null default current_timestamp, result {text},
                     primary key (instance_id, call_key)) {engine}"
            ))?,
            insert: parse(format!(
                "insert into {table} (instance_id, call_key, site) values (:instance, :key, :site)"
            ))?,
            update: parse(format!("update {table} set result = :result where {own}"))?,
            select: parse(format!("select result from {table} where {own}"))?,
            fence: parse(format!(
                "insert into {table} (instance_id, call_key, site, result) values (:instance, :key, :site, :result)"
            ))?,
            unfence: parse(format!("delete from {table} where {own} and result = :result"))?,
            old: parse(format!(
                "select instance_id as instance from {table}
                 where instance_id > :after and instance_id < :before and site = :site
                 group by instance_id having max(done_at) < {} order by instance_id limit 500",
                if dialect == Dialect::Postgres { ":time" } else { "cast(:time as datetime(6))" }
            ))?,
            delete: parse(format!("delete from {table} where instance_id = :instance"))?,
            table,
            keep,
            exists: AtomicBool::new(false),
        })
    }

    /// The parameters that name the call's row.
    pub fn of(call: &Call, environment: Environment) -> Val {
        let (instance, key) = (json::string(call.request.instance), json::string(call.request.idempotency_key));
        json::object([("instance", instance), ("key", key), ("site", json::string(environment.site))])
    }

    pub async fn store_result(&self, session: &mut dyn Session, key: &Val, result: &[u8]) -> Result<(), Failure> {
        if result == USUAL_RESULT {
            return Ok(());
        }
        let set = with_result(key, Val::utf8_str(result.to_vec()));
        Rows::of(session, &self.update, set).await.map(drop).map_err(Failure::of_key)
    }

    /// False if another attempt has stored a row first. Without a table that it can write to, none can.
    pub async fn fence(&self, pool: &Pool, key: &Val) -> Result<bool, Failure> {
        let set = with_result(key, Val::from(format!("{FENCE}{}", Uuid::new_v4())));
        match transact(pool, &self.fence, &[set]).await {
            Err(Failure::Server(error)) if error.is_read_only() || !error.is_transient() => Ok(!error.is_duplicate()),
            outcome => outcome.map(|_| true),
        }
    }

    pub async fn remove_fence(&self, session: &mut dyn Session, key: &Val, fence: Val) -> Result<(), Failure> {
        Rows::of(session, &self.unfence, with_result(key, fence)).await.map(drop).map_err(Failure::of_key)
    }

    /// No failure of this may pass for the statement's own, which would say that it has had no effect.
    pub async fn stored(&self, session: &mut dyn Session, key: &Val) -> Result<Stored, Failure> {
        let cause = match Rows::of(session, &self.select, key.clone()).await {
            Ok(found) => match found.rows.first().map(|row| row.get("result")) {
                Some(text) if json::text(&text).starts_with(FENCE) => return Ok(Stored::Fence(text)),
                Some(Val::TStr(result)) => return Ok(Stored::Result(result.to_vec())),
                Some(_) => return Ok(Stored::Result(USUAL_RESULT.to_vec())),
                None => "its row is hidden".to_owned(),
            },
            Err(failure) => failure.to_string(),
        };
        let table = &self.table;
        Err(Failure::Lost(format!("the call has taken effect, but its result cannot be read from {table}: {cause}")))
    }

    /// Whether an earlier attempt has committed. It waits for one that is under way. Without a table that it can write
    /// to, none has.
    pub async fn is_taken(&self, session: &mut dyn Session, key: &Val, timeout: Duration) -> Result<bool, Failure> {
        session.begin(Transaction::Usual, timeout);
        let is_taken = match Rows::of(session, &self.insert, key.clone()).await {
            Ok(_) => false,
            Err(Failure::Server(error)) if error.is_read_only() || !error.is_transient() => error.is_duplicate(),
            Err(failure) => return Err(failure),
        };
        session.rollback().await.map(|()| is_taken)
    }

    pub async fn create(&self, session: &mut dyn Session) -> Result<(), Failure> {
        match Rows::of(session, &self.create, Val::Null).await {
            // Another call has made it at the same time.
            Err(Failure::Server(error)) if matches!(&*error.state, "23505" | "42P07" | "42710") => Ok(()),
            outcome => outcome.map(drop).map_err(Failure::of_key),
        }
    }

    /// For `baton endpoints test`.
    pub async fn describe(&self, session: &mut dyn Session) -> Result<String, Failure> {
        let nobody = json::object(["instance", "key"].map(|name| (name, json::string(Uuid::nil()))));
        match Rows::of(session, &self.select, nobody).await {
            Ok(_) => Ok(format!("its keys are in {}", self.table)),
            Err(Failure::Server(error)) if error.is_missing_table() => Ok(format!("it has no {} yet", self.table)),
            Err(Failure::Server(error)) => {
                Ok(format!("only reads can work, as {} cannot be used: {error}", self.table))
            }
            Err(failure) => Err(failure),
        }
    }

    pub fn unusable(&self, error: &ServerError) -> String {
        format!(
            "a write takes effect exactly once by the table {}, which cannot be made or used: {error}; \
             have it made as the manual shows, or {OPT_OUT}",
            self.table
        )
    }

    /// Deletes the rows of the instances that have ended, and have written nothing for as long as keys are kept.
    pub async fn clean(&self, pool: &Pool, context: &Context) -> Result<(), Failure> {
        let until = clock::since_1970().saturating_sub(self.keep);
        let time = baton_model::Timestamp::from_millis(until.as_millis() as i64);
        // An instance's id begins with the time of its start, so the rows of recent ones are not even read.
        let (mut after, before) = (Uuid::nil(), Uuid::from_u64_pair((until.as_millis() as u64) << 16, 0));
        loop {
            let ids = [("after", after), ("before", before), ("site", context.environment.site)];
            let set = ids.map(|(name, id)| (name, json::string(id))).into_iter().chain([("time", json::string(time))]);
            let old = transact(pool, &self.old, &[json::object(set)]).await?.rows;
            let old = Vec::from_iter(old.iter().filter_map(|row| row.text("instance").parse::<InstanceId>().ok()));
            let Some(last) = old.last() else { return Ok(()) };
            let needed = context.inbound.still_calling(&old).await.map_err(|error| Failure::Lost(error.to_string()))?;
            let ended = old.iter().filter(|id| !needed.contains(id));
            let sets = Vec::from_iter(ended.map(|id| json::object([("instance", json::string(id))])));
            transact(pool, &self.delete, &sets).await?;
            after = last.0;
        }
    }
}

fn with_result(key: &Val, result: Val) -> Val {
    let Val::Obj(key) = key else { unreachable!("a key is an object") };
    Val::obj(
        key.iter().map(|(name, id)| (name.clone(), id.clone())).chain([(json::string("result"), result)]).collect(),
    )
}

async fn transact(pool: &Pool, statement: &Statement, sets: &[Val]) -> Result<Rows, Failure> {
    let (mut connection, mut rows) = (pool.take().await?, Rows::all());
    let work = async {
        connection.session.begin(Transaction::ReadCommitted, TIMEOUT);
        connection.session.run(None, Step { statement, sets }, &mut rows).await?;
        connection.session.commit().await
    };
    within(TIMEOUT, work).await?;
    pool.give_back(connection);
    Ok(rows)
}
