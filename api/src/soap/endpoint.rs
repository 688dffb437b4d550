//! Finds the service that a path means.

use std::{cmp::Reverse, sync::Arc};

use baton_model::{
    soap::{ROUTE, Service},
    soap_paths::plain,
};
use baton_runtime::{Catalog, Version};
use percent_encoding::percent_decode_str;

use crate::http::{
    Api, Context,
    problem::{Problem, Result, unknown},
};

/// One service of one version of a process.
pub struct Endpoint {
    pub version: Arc<Version>,
    index: usize,
}

impl Endpoint {
    pub fn all(version: &Arc<Version>, wanted: impl Fn(&Service) -> bool) -> impl Iterator<Item = Self> {
        let services = version.process.services.iter().enumerate().filter(move |(_, service)| wanted(service));
        services.map(|(index, _)| Self { version: version.clone(), index })
    }

    pub fn service(&self) -> &Service {
        &self.version.process.services[self.index]
    }

    pub fn asks_for_username_token(&self) -> bool {
        self.service().operations.iter().any(|(_, wire)| wire.options.security.username_token)
    }
}

fn by_name(catalog: &Catalog, process: &str, link: &str) -> Result<Vec<Endpoint>> {
    if !catalog.is_resuming(process) {
        catalog.check_running(process)?;
    }
    let versions = catalog.versions(process)?;
    let found = versions.iter().find_map(|version| Endpoint::all(version, |it| *it.partner_link == *link).next());
    found.map(|endpoint| vec![endpoint]).ok_or_else(|| {
        let services = versions.iter().take(1).flat_map(|newest| &newest.process.services);
        let known = Vec::from_iter(services.map(|service| &*service.partner_link));
        let cause = unknown("partner link or port type", link, &known);
        Problem::not_found(format!("the process {process:?} has no such SOAP service: {cause}"))
    })
}

/// At least one.
pub async fn named(api: &Api, (process, link): &(String, String), path: &str) -> Result<Vec<Endpoint>> {
    if let Ok(found) = by_name(&api.runtime.deployments.recent_catalog(), process, link) {
        return Ok(found);
    }
    let catalog = api.runtime.deployments.catalog().await?;
    let found = by_name(&catalog, process, link).or_else(|problem| with_address(&catalog, path).ok_or(problem));
    if found.is_err() {
        // The problem may name what else there is.
        api.check_process(Some(process)).await?;
    }
    found
}

/// The services that have this path by their names or their WSDL, if there are any.
pub async fn at_path(api: &Context, path: &str) -> Result<Option<Vec<Endpoint>>> {
    let find = |catalog: &Catalog| {
        let names = path.strip_prefix(ROUTE).and_then(|names| names.split_once('/'));
        let names = names.map(|(process, link)| [process, link].map(|it| percent_decode_str(it).decode_utf8_lossy()));
        names.and_then(|[process, link]| by_name(catalog, &process, &link).ok()).or_else(|| with_address(catalog, path))
    };
    match find(&api.runtime.deployments.recent_catalog()) {
        None => Ok(find(&*api.runtime.deployments.catalog().await?)),
        found => Ok(found),
    }
}

/// The one deployed last comes first, and those that are retired last.
fn with_address(catalog: &Catalog, path: &str) -> Option<Vec<Endpoint>> {
    let is_there = |service: &Service| service.paths.iter().any(|address| plain(address).eq(plain(path)));
    let mut found = Vec::from_iter(catalog.processes().flat_map(|version| Endpoint::all(version, is_there)));
    found.sort_by_key(|Endpoint { version, .. }| {
        (catalog.is_retired(&version.process.name), Reverse((version.deployed_at, version.process.name.clone())))
    });
    Some(found).filter(|found| !found.is_empty())
}
