//! `baton init`: a small process to start from, with its scenarios and the schema for editors.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, ensure};

const PROCESS: &str = include_str!("process.xml");
const SCENARIOS: &str = include_str!("process.test.xml");
const SCHEMA_FILE: &str = "baton.xsd";

#[derive(clap::Args)]
pub struct Options {
    /// The folder to write into; it is made if need be
    #[arg(default_value = ".")]
    folder: PathBuf,

    /// The name of the process and of its files
    #[arg(long, env = "BATON_NAME", default_value = "order", value_parser = name)]
    name: String,
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    let fits = is_plain && text.starts_with(char::is_alphabetic) && text.len() <= 100;
    if fits { Ok(text.to_owned()) } else { Err("expected a letter, then up to 99 letters, digits, `-` and `_`") }
}

pub fn run(Options { folder, name }: &Options) -> anyhow::Result<()> {
    let own = [(format!("{name}.xml"), PROCESS), (format!("{name}.test.xml"), SCENARIOS)];
    for (file, _) in &own {
        let path = folder.join(file);
        ensure!(!path.exists(), "{} exists already; choose another folder or --name", path.display());
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let schema = crate::schema::text();
    let schema = (!folder.join(SCHEMA_FILE).exists()).then(|| (SCHEMA_FILE.to_owned(), schema.as_str()));
    let mut out = io::stdout().lock();
    for (file, text) in own.into_iter().chain(schema) {
        let path = folder.join(file);
        let written =
            fs::File::create_new(&path).and_then(|mut new| new.write_all(text.replace("NAME", name).as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(out, "Wrote {}", path.display())?;
    }
    let folder = folder.display();
    Ok(writeln!(out, "\nTest it:  baton test {folder}\nRun it:   baton serve --deploy {folder} --watch")?)
}
