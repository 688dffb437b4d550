//! `baton token`: makes, lists and revokes tokens in the database itself, so it needs neither a token nor a server.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::ensure;
use baton_runtime::access::{Names, Role, Token, TokenStore};

use crate::database::{Database, variable};
use crate::postgres::TemporaryUse;
use crate::table::table;

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,

    /// The server's PostgreSQL, if not the embedded one [env: BATON_DATABASE_URL or DATABASE_URL]
    #[arg(long, global = true, value_name = "URL", conflicts_with = "data_dir")]
    database_url: Option<String>,

    /// Folder of the server's embedded PostgreSQL [env: BATON_DATA_DIR] [default: ./baton-data]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token and print it, this once. From the first on, the server demands one
    Create {
        /// What messages and history call its user
        name: String,

        /// viewer, sender, operator or admin
        #[arg(long, value_parser = str::parse::<Role>)]
        role: Role,

        /// Limit it to these names, such as 'shop.*' or queue:invoices; repeatable
        #[arg(long = "pattern", value_name = "PATTERN")]
        patterns: Vec<String>,

        /// Do nothing if the database has ever had a token, for scripts that run at every start
        #[arg(long)]
        if_first: bool,
    },
    /// List the tokens, revoked ones included
    List,
    /// Revoke a token, and end its sessions and connections on every node
    Revoke { name: String },
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    match Database::choose(options.database_url, options.data_dir, variable) {
        Database::External(url) => act(&url, options.action).await,
        Database::Embedded(folder) => {
            let may_create = matches!(options.action, Action::Create { .. });
            let way_out = "name the server's with --data-dir or --database-url";
            ensure!(may_create || folder.is_dir(), "there is no database in {}; {way_out}", folder.display());
            let database = TemporaryUse::begin(&folder).await?;
            let outcome = act(&database.url(), options.action).await;
            database.end().await;
            outcome
        }
    }
}

async fn act(url: &str, action: Action) -> anyhow::Result<()> {
    let store = match action {
        Action::Create { .. } => Some(TokenStore::open_or_set_up(url).await?),
        Action::List | Action::Revoke { .. } => TokenStore::open(url).await?,
    };
    let Some(store) = store else {
        const UNUSED: &str = "Baton has never used this database, so it has no tokens";
        ensure!(matches!(action, Action::List), "{UNUSED}");
        eprintln!("{UNUSED}.");
        return Ok(());
    };
    match action {
        Action::Create { if_first: true, .. } if !store.list().await?.is_empty() => {
            eprintln!("The first token was made earlier. `baton token create NAME --role ROLE` makes another.");
        }
        Action::Create { name, role, patterns, .. } => {
            let (_, secret) = store.create(&name, role, Names::new(patterns)?).await?;
            eprintln!("The token {name} has the role {role}. Keep it: it cannot be shown again.");
            writeln!(io::stdout(), "{secret}")?;
        }
        Action::List => {
            let titles = ["NAME", "ROLE", "CREATED", "REVOKED", "PATTERNS"];
            io::stdout().write_all(table(titles, store.list().await?.iter().map(row)).as_bytes())?;
        }
        Action::Revoke { name } => {
            store.revoke(&name).await?;
            eprintln!("The token {name} is revoked.");
            if store.list().await?.iter().all(|token| token.revoked_at.is_some()) {
                eprintln!("It was the last, and the server stays closed: `baton token create` makes another.");
            }
        }
    }
    store.close().await;
    Ok(())
}

fn row(token: &Token) -> [String; 5] {
    let (role, revoked) = (<&str>::from(token.role), token.revoked_at.map(|at| at.to_string()).unwrap_or_default());
    let patterns = if token.names.is_limited() { token.names.patterns().join(" ") } else { String::new() };
    [token.name.to_string(), role.to_owned(), token.created_at.to_string(), revoked, patterns]
}
