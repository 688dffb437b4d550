//! Retiring a version of a process, and bringing it back.

use baton_interpreter::history::Attribution;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Api, Context, Routes,
    input::{self, DateTime, JsonBody, Operator, Path, Text, Why},
    output::Page,
    problem::Result,
};

pub fn routes() -> Routes {
    routes!["processes": list_retirements, retire_version, reinstate_version]
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Retirement {
    version: u32,
    retired_at: DateTime,
    operator: Option<String>,
    reason: Option<String>,
}

type NameAndVersion = (String, String);
type Listed = Result<Page<Retirement>>;

async fn list(api: &Context, name: &str) -> Listed {
    let all = baton_runtime::Page { items: api.runtime.deployments.retirements(name).await?, next: None::<u32> };
    Ok(Page::of(all, |baton_runtime::Retirement { version, at, by }| Retirement {
        version,
        retired_at: Text(at),
        operator: by.operator,
        reason: by.reason,
    }))
}

async fn set(api: &Context, (name, version): NameAndVersion, retired: bool, by: Attribution) -> Listed {
    api.runtime.deployments.set_retired(&name, input::version_number(&version)?, retired, &by).await?;
    list(api, &name).await
}

/// List a process's retired versions
#[utoipa::path(get, path = "/processes/{name}/retirements", responses(
    (status = 200, description = "All its retired versions, newest first.", body = Page<Retirement>),
    (status = 404, description = "There is no such process or version."),
))]
async fn list_retirements(api: Api, Path(name): Path) -> Listed {
    list(&api, &name).await
}

/// Stop a version from starting instances; those that it has go on
#[utoipa::path(post, path = "/processes/{name}/versions/{version}/retire", params(Operator), request_body = Option<Why>,
    responses((status = 200, description = "All its retired versions, newest first.", body = Page<Retirement>)))]
async fn retire_version(api: Api, Path(version): Path<NameAndVersion>, who: Operator, why: JsonBody<Why>) -> Listed {
    set(&api, version, true, who.because(why.0.reason)?).await
}

/// Bring a retired version back
#[utoipa::path(post, path = "/processes/{name}/versions/{version}/reinstate", params(Operator),
    request_body = Option<Why>,
    responses((status = 200, description = "All its retired versions, newest first.", body = Page<Retirement>)))]
async fn reinstate_version(api: Api, Path(version): Path<NameAndVersion>, who: Operator, why: JsonBody<Why>) -> Listed {
    set(&api, version, false, who.because(why.0.reason)?).await
}
