//! The versions that one request has needed, so that it compiles none twice.

use std::{collections::HashMap, sync::Arc};

use crate::{InstanceSummary, Result, Runtime, Version, store::Connection};

#[derive(Default)]
pub struct Versions(HashMap<(String, u32), Arc<Version>>);

impl Versions {
    pub async fn of(
        &mut self,
        runtime: &Runtime,
        db: &mut Connection,
        instance: &InstanceSummary,
    ) -> Result<Arc<Version>> {
        let name = (instance.process.clone(), instance.version);
        if let Some(known) = self.0.get(&name) {
            return Ok(known.clone());
        }
        let version = runtime.version_of(db, instance).await?;
        Ok(self.0.entry(name).or_insert(version).clone())
    }
}
