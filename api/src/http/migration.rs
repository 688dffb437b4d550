//! Moving an instance to another version of its process.

use std::collections::BTreeMap;

use axum::Json;
use baton_interpreter::migration::Move;
use baton_runtime::{Migration, MigrationReport};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Api, Routes,
    input::{self, JsonBody, Operator, Path},
    instances::{Instance, show},
    problem::{Particulars, Problem, Result},
};

const MAX_MAPPING: usize = 1000;

pub fn routes() -> Routes {
    routes!["instances": migrate_instance]
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct MigrationRequest {
    version: u32,
    /// The version that the instance was seen to run. If it now runs neither this nor the target, the answer is 409.
    from: Option<u32>,
    /// Activities of the instance's version, each with its counterpart, by name or as in `wait at line 12`.
    mapping: Option<BTreeMap<String, String>>,
    /// Only show the plan.
    dry_run: Option<bool>,
    /// Why, for the record.
    reason: Option<String>,
}

pub fn migration(
    from: Option<u32>,
    version: u32,
    mapping: Option<BTreeMap<String, String>>,
    dry_run: Option<bool>,
) -> Result<Migration> {
    let mapping = Vec::from_iter(mapping.unwrap_or_default());
    if mapping.len() > MAX_MAPPING {
        let found = mapping.len();
        return Err(Problem::bad_request(format!(
            "expected a mapping of at most {MAX_MAPPING} activities, found {found}"
        )));
    }
    Ok(Migration { from, version, mapping, dry_run: dry_run == Some(true) })
}

#[derive(Serialize, ToSchema)]
struct MigratedInstance {
    #[serde(flatten)]
    instance: Instance,
    plan: MigrationPlan,
}

#[derive(Serialize, ToSchema)]
struct MigrationPlan {
    from: u32,
    to: u32,
    /// Those that are running or can be compensated.
    activities: Vec<ActivityMove>,
    /// What changes for the instance, besides its version.
    notes: Vec<String>,
    /// With any of these, it cannot be migrated.
    obstacles: Vec<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ActivityMove {
    from: String,
    from_id: u32,
    to: String,
    to_id: u32,
    /// `mapping`, `name` or `structure`.
    matched_by: &'static str,
}

impl From<MigrationReport> for MigrationPlan {
    fn from(MigrationReport { from, to, plan }: MigrationReport) -> Self {
        let activities = plan.activities.into_iter().map(|Move { from, to, matched_by }| ActivityMove {
            from: from.1,
            from_id: from.0.0,
            to: to.1,
            to_id: to.0.0,
            matched_by: matched_by.into(),
        });
        let (notes, obstacles) = (Vec::from_iter(plan.notes), Vec::from_iter(plan.obstacles));
        Self { from, to, activities: activities.collect(), notes, obstacles }
    }
}

/// Move an instance to another version, or show how that would go
#[utoipa::path(post, path = "/instances/{id}/migrate", params(Operator), request_body = MigrationRequest, responses(
    (status = 200, description = "The instance, and the plan. Only a dry run's has obstacles.", body = MigratedInstance),
    (status = 409, description = "It has ended or left `from`, the target is retired, or there are `obstacles`."),
    (status = 422, description = "There is no such version."),
))]
async fn migrate_instance(
    api: Api,
    Path(id): Path,
    who: Operator,
    JsonBody(MigrationRequest { version, from, mapping, dry_run, reason }): JsonBody<MigrationRequest>,
) -> Result<Json<MigratedInstance>> {
    let (id, migration) = (input::instance_id(&id)?, migration(from, version, mapping, dry_run)?);
    let report = api.runtime.instances.migrate(id, migration, who.because(reason)?).await?;
    if let Some(refusal) = report.refusal().filter(|_| dry_run != Some(true)) {
        let obstacles = Some(Vec::from_iter(report.plan.obstacles));
        return Err(Problem::from(refusal).with(Particulars { obstacles, ..Particulars::default() }));
    }
    Ok(Json(MigratedInstance { instance: show(&api, id).await?.0, plan: report.into() }))
}
