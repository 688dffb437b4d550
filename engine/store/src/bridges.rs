//! How the routes of bridges are doing, as their leases have it.

use baton_core::{Result, RouteInfo, RouteName, RouteReport, RouteState, SourceCounts};
use baton_model::Timestamp;
use sqlx::Row;

use crate::{Connection, Time, codec};

/// Those that a node has or has had within the hour, by bridge and route. One that is to be tried again soon counts as
/// had. One whose report is damaged is left out until its next.
pub async fn list(db: &mut Connection) -> Result<Vec<RouteInfo>> {
    let query = sqlx::query(
        "select *, split_part(name, '/', 2) as bridge, split_part(name, '/', 3) as route, holder is not null as held,
                reported_at > now() - interval '30 seconds' as recent
         from leases
         where name like 'bridge/%' and report is not null
           and (holder is not null or reported_at > now() - interval '1 hour')
         order by bridge, route",
    );
    let mut routes = Vec::new();
    for row in query.fetch_all(db).await? {
        let Ok(mut report) = codec::decode::<RouteReport>("route", row.try_get("report")?) else { continue };
        let worked = row.try_get("held")? || (report.state == RouteState::Retrying && row.try_get("recent")?);
        if !worked {
            (report.state, report.peer) = (RouteState::Stopped, None);
        }
        let count = |name| row.try_get::<i64, _>(name).map(|count| count as u64);
        let error_at = row.try_get::<Option<Time>, _>("error_at")?.map(Timestamp::from);
        routes.push(RouteInfo {
            name: RouteName { bridge: row.try_get("bridge")?, route: row.try_get("route")? },
            node: worked.then_some(row.try_get("node")?),
            report,
            last_error: error_at.zip(row.try_get::<Option<String>, _>("error")?),
            counts: SourceCounts {
                forwarded: count("forwarded")?,
                duplicates: count("duplicates")?,
                echoes: count("echoes")?,
                dead_letters: count("dead_letters")?,
            },
        });
    }
    Ok(routes)
}
