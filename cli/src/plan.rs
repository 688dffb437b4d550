//! `--plan`: the configuration plan that is applied to an Oracle composite.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};

use crate::libraries::Project;

#[derive(clap::Args)]
pub struct Plan {
    /// An Oracle configuration plan to apply, in place of any that baton.xml names
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
}

impl Plan {
    pub fn add_to(&self, mut project: Project) -> Result<Project> {
        if let (Some(path), Some(sources)) = (&self.plan, &mut project.processes) {
            let content = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            sources.bundle = sources.bundle.select(|file| (file != baton_languages::PLAN).then_some(file));
            sources.bundle.insert(baton_languages::PLAN, content)?;
        }
        Ok(project)
    }
}
