//! Who works each route of a bridge, and what it has done. Locks go: the session, the route, then messages or depths.

use baton_core::{
    Result,
    bridge::{RouteCounts, RouteInfo, RouteName, RouteReport, RouteState},
};
use baton_model::Timestamp;
use sqlx::Row;
use uuid::Uuid;

use crate::{Connection, Time, codec};

pub async fn site(db: &mut Connection) -> Result<Uuid> {
    Ok(sqlx::query_scalar("select id from site").fetch_one(db).await?)
}

/// Whether a session holds the route, and whether its latest holder may still be connected. `None` if it is new.
pub async fn look(db: &mut Connection, name: &RouteName) -> Result<Option<(bool, bool)>> {
    let query =
        sqlx::query_as("select session is not null, report from bridge_routes where bridge = $1 and route = $2");
    let row: Option<(bool, Vec<u8>)> = query.bind(&name.bridge).bind(&name.route).fetch_optional(db).await?;
    let has_left = |report: &[u8]| codec::decode::<RouteReport>("route", report).is_ok_and(|last| last.peer.is_none());
    Ok(row.map(|(held, report)| (held, !has_left(&report))))
}

/// Gives the name for the route's subscription. `None` if another session has the route, or this one has ended.
pub async fn claim(
    db: &mut Connection,
    name: &RouteName,
    session: Uuid,
    report: &RouteReport,
) -> Result<Option<String>> {
    let query = sqlx::query_scalar(
        "insert into bridge_routes (bridge, route, session, node, report, reported_at, subscription)
         select $1, $2, id, node, $4, now(), concat_ws('.', 'baton', $1, $2, (select left(id::text, 8) from site))
         from (select * from sessions where id = $3 for key share) open
         on conflict (bridge, route) do update
         set session = excluded.session, node = excluded.node, report = excluded.report, reported_at = now()
         where bridge_routes.session is null
         returning subscription",
    );
    let query = query.bind(&name.bridge).bind(&name.route).bind(session).bind(codec::encode(report));
    Ok(query.fetch_optional(db).await?)
}

/// Says whether the session had a route.
pub async fn release(db: &mut Connection, session: Uuid) -> Result<bool> {
    let query = sqlx::query("update bridge_routes set session = null where session = $1");
    Ok(query.bind(session).execute(db).await?.rows_affected() > 0)
}

/// False if the session no longer has the route.
pub async fn lock(db: &mut Connection, name: &RouteName, session: Uuid) -> Result<bool> {
    let query = sqlx::query("select from bridge_routes where bridge = $1 and route = $2 and session = $3 for update");
    Ok(query.bind(&name.bridge).bind(&name.route).bind(session).fetch_optional(db).await?.is_some())
}

/// Needs the route's lock.
pub async fn report(db: &mut Connection, name: &RouteName, report: &RouteReport) -> Result<()> {
    let query =
        sqlx::query("update bridge_routes set report = $3, reported_at = now() where bridge = $1 and route = $2");
    query.bind(&name.bridge).bind(&name.route).bind(codec::encode(report)).execute(db).await?;
    Ok(())
}

/// Needs the route's lock. An earlier error stays until there is another.
pub async fn add(db: &mut Connection, name: &RouteName, counts: RouteCounts, error: Option<&str>) -> Result<()> {
    let query = sqlx::query(
        "update bridge_routes
         set forwarded = forwarded + $3, duplicates = duplicates + $4, echoes = echoes + $5,
             dead_letters = dead_letters + $6,
             error = coalesce($7, error), error_at = case when $7 is null then error_at else now() end
         where bridge = $1 and route = $2",
    );
    let mut query = query.bind(&name.bridge).bind(&name.route);
    for count in [counts.forwarded, counts.duplicates, counts.echoes, counts.dead_letters] {
        query = query.bind(count as i64);
    }
    query.bind(error.map(|text| text.replace('\0', " "))).execute(db).await?;
    Ok(())
}

/// Those that a node has or has had within the hour. One that is to be tried again soon counts as had.
pub async fn list(db: &mut Connection) -> Result<Vec<RouteInfo>> {
    let query = sqlx::query(
        "select *, session is not null as held, reported_at > now() - interval '30 seconds' as recent
         from bridge_routes where session is not null or reported_at > now() - interval '1 hour'
         order by bridge, route",
    );
    let read = |row: sqlx::postgres::PgRow| {
        let mut report: RouteReport = codec::decode("route", row.try_get("report")?)?;
        let worked = row.try_get("held")? || (report.state == RouteState::Retrying && row.try_get("recent")?);
        if !worked {
            (report.state, report.peer) = (RouteState::Stopped, None);
        }
        let count = |name| row.try_get::<i64, _>(name).map(|count| count as u64);
        let error_at = row.try_get::<Option<Time>, _>("error_at")?.map(Timestamp::from);
        Ok(RouteInfo {
            name: RouteName { bridge: row.try_get("bridge")?, route: row.try_get("route")? },
            node: worked.then_some(row.try_get("node")?),
            report,
            last_error: error_at.zip(row.try_get::<Option<String>, _>("error")?),
            counts: RouteCounts {
                forwarded: count("forwarded")?,
                duplicates: count("duplicates")?,
                echoes: count("echoes")?,
                dead_letters: count("dead_letters")?,
            },
        })
    };
    query.fetch_all(db).await?.into_iter().map(read).collect()
}
