//! Settings: the values that expressions read as `$settings`.

use axum::http::StatusCode;
use baton_model::{
    Value,
    value::{Format, JSON},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Api, Routes,
    etag::{Conditions, Tagged},
    input::{DateTime, Operator, Paging, Path, Payload, Query, Text, Why},
    offload_if_large,
    output::{Content, Page},
    problem::{Problem, Result},
};

pub fn routes() -> Routes {
    routes!["settings": list_settings, get_setting, put_setting, delete_setting]
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Setting {
    name: String,
    value: Content,
    updated_at: DateTime,
    /// Who last changed it.
    operator: Option<String>,
    reason: Option<String>,
    /// For `If-Match`.
    etag: String,
}

impl From<baton_runtime::Setting> for Setting {
    fn from(setting: baton_runtime::Setting) -> Self {
        let etag = setting.etag().to_string();
        let baton_runtime::Setting { name, value, updated_at, by } = setting;
        let value = Content::from(&value);
        Self { name, value, updated_at: Text(updated_at), operator: by.operator, reason: by.reason, etag }
    }
}

fn tagged(setting: Setting) -> Tagged<Setting> {
    Tagged(setting.etag.clone(), setting)
}

/// The body as JSON, whatever its content type, so that `curl -d 500` sets a number.
fn json(payload: &Payload) -> Result<Value> {
    if payload.bytes.is_empty() {
        return Err(Problem::bad_request("expected the setting's value as the body, in JSON, found nothing"));
    }
    let declared = payload.content_type().filter(|name| Format::of(name) == Format::Json);
    let read = || Value::received(Some(declared.as_deref().unwrap_or(JSON)), payload.bytes.clone());
    offload_if_large(payload.bytes.len(), read)
        .map_err(|error| Problem::bad_request(format!("{error}; a setting is JSON, so text needs double quotes")))
}

/// List settings by name
#[utoipa::path(get, path = "/settings", params(Paging), responses(
    (status = 200, body = Page<Setting>),
    (status = 422, description = "The cursor is not the name of a setting."),
))]
async fn list_settings(api: Api, query: Query) -> Result<Page<Setting>> {
    let paging: Paging = query.last()?;
    Ok(Page::of(api.runtime.deployments.list_settings(paging.name(), paging.limit()).await?, Setting::from))
}

/// Show a setting
#[utoipa::path(get, path = "/settings/{name}", responses((status = 200, description = "The setting.", body = Setting)))]
async fn get_setting(api: Api, Path(name): Path) -> Result<Tagged<Setting>> {
    Ok(tagged(api.runtime.deployments.setting(&name).await?.into()))
}

/// Make or replace a setting; the body is its value
#[utoipa::path(put, path = "/settings/{name}", params(Operator, Why, Conditions), request_body = Content, responses(
    (status = 200, description = "It is replaced.", body = Setting),
    (status = 201, description = "It is new.", body = Setting),
    (status = 409, description = "The settings together would be over their limit."),
))]
async fn put_setting(
    api: Api,
    Path(name): Path,
    who: Operator,
    query: Query,
    conditions: Conditions,
    payload: Payload,
) -> Result<(StatusCode, Tagged<Setting>)> {
    let by = who.because(query.last::<Why>()?.reason)?;
    let (setting, is_new) =
        api.runtime.deployments.put_setting(&name, &json(&payload)?, by, &conditions.expected()?).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, tagged(setting.into())))
}

/// Delete a setting, which then reads as null
#[utoipa::path(delete, path = "/settings/{name}", params(Operator, Why, Conditions),
    responses((status = 204, description = "It is deleted.")))]
async fn delete_setting(
    api: Api,
    Path(name): Path,
    who: Operator,
    query: Query,
    conditions: Conditions,
) -> Result<StatusCode> {
    api.runtime
        .deployments
        .delete_setting(&name, &who.because(query.last::<Why>()?.reason)?, &conditions.expected()?)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
