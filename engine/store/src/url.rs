//! A database URL, read as libpq reads it: its hosts, and how the way to each is protected.
//!
//! What would protect a connection is either honoured or refused. No error or log line here repeats a value from the
//! URL, since a misplaced character can turn any part of it into a piece of the password.

use std::{collections::HashMap, env, fmt, fs, net::IpAddr, path::PathBuf, time::Duration};

use baton_core::{ErrorKind, Result};
use percent_encoding::percent_decode_str;
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::form_urlencoded;

use crate::warnings;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The parameters that Baton reads, each with the variable that stands in for it.
const PARAMETERS: [(&str, &str); 24] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("application_name", "PGAPPNAME"),
    ("options", ""),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslpassword", ""),
    ("channel_binding", "PGCHANNELBINDING"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("service", ""),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
];

/// Those of which Baton can honour only some values, or none.
const LIMITED: [(&str, &[&str]); 10] = [
    ("target_session_attrs", &["any", "read-write", "primary"]),
    ("channel_binding", &["disable", "prefer"]),
    ("gssencmode", &["disable", "prefer"]),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("requiressl", &["0"]),
    ("require_auth", &[]),
    ("requirepeer", &[]),
    ("service", &[]),
    ("sslcrl", &[]),
    ("sslcrldir", &[]),
];

type Parameters = HashMap<&'static str, String>;

pub struct DatabaseUrl {
    /// At least one.
    pub hosts: Vec<Host>,
    pub connect_timeout: Duration,
    /// The files of a client certificate and of its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    mode: Option<PgSslMode>,
    /// The only authorities to trust. Without it they are the machine's.
    roots: Option<PathBuf>,
    parameters: Parameters,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// A name, an address, or the folder of a Unix socket.
    pub name: String,
    /// Where to connect instead of looking the name up.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Host {
    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }
}

impl fmt::Display for Host {
    fn fmt(&self, into: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port, .. } = self;
        if name.contains(':') { write!(into, "[{name}]:{port}") } else { write!(into, "{name}:{port}") }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Tls {
    Off,
    IfOffered,
    Unverified,
    /// The certificate is for the host, and from one of the machine's authorities.
    MachineRoots,
    /// The certificate is from an authority in this file.
    OwnRoots {
        file: PathBuf,
        checks_name: bool,
    },
}

impl DatabaseUrl {
    pub fn parse(url: &str) -> Result<Self> {
        let usual_roots = env::home_dir().map(|home| home.join(".postgresql/root.crt")).filter(|file| file.exists());
        Self::read(url, |name| env::var(name).ok(), usual_roots)
            .map_err(|cause| ErrorKind::Invalid.because(format!("cannot use the database URL: {cause}")))
    }

    fn read(url: &str, variable: impl Fn(&str) -> Option<String>, usual: Option<PathBuf>) -> Result<Self, String> {
        let mut parameters = split(url)?;
        for (name, stand_in) in PARAMETERS {
            if !stand_in.is_empty() && !parameters.contains_key(name) {
                parameters.extend(variable(stand_in).filter(|value| !value.is_empty()).map(|value| (name, value)));
            }
        }
        let get = |name: &str| parameters.get(name).map(String::as_str);
        for (name, honoured) in LIMITED {
            if get(name).is_some_and(|value| !honoured.contains(&value)) {
                return Err(unsupported(name, honoured));
            }
        }
        let mode = get("sslmode").map(str::parse::<PgSslMode>).transpose();
        let mode = mode.map_err(|_| "sslmode must be disable, allow, prefer, require, verify-ca or verify-full")?;
        let (mode, roots) = match (mode, get("sslrootcert")) {
            (None | Some(PgSslMode::VerifyFull), Some("system")) => (Some(PgSslMode::VerifyFull), None),
            (_, Some("system")) => return Err("sslrootcert=system needs sslmode=verify-full".into()),
            (_, named) => (mode, named.map(PathBuf::from).or(usual)),
        };
        if matches!(mode, Some(PgSslMode::VerifyCa)) && roots.is_none() {
            return Err("sslmode=verify-ca needs sslrootcert, since anybody can get a certificate from the machine's \
                        authorities; name the database's authority, or use sslmode=verify-full"
                .into());
        }
        let seconds = get("connect_timeout").map(str::parse::<u16>).transpose();
        let seconds = seconds.map_err(|_| "connect_timeout must be a number of seconds")?.filter(|it| *it > 0);
        Ok(Self {
            hosts: hosts(&parameters)?,
            connect_timeout: seconds.map_or(CONNECT_TIMEOUT, |seconds| Duration::from_secs(seconds.into())),
            identity: identity(&parameters)?,
            mode,
            roots,
            parameters,
        })
    }

    /// What to try, in order. A Unix socket has no address.
    pub fn protections(&self, address: Option<IpAddr>) -> Vec<Tls> {
        let own = |checks_name| self.roots.clone().map(|file| Tls::OwnRoots { file, checks_name });
        let usual = if self.verifies_unasked(address) { PgSslMode::VerifyFull } else { PgSslMode::Prefer };
        match address.map_or(PgSslMode::Disable, |_| self.mode.unwrap_or(usual)) {
            PgSslMode::Disable => vec![Tls::Off],
            PgSslMode::Allow => vec![Tls::Off, own(false).unwrap_or(Tls::Unverified)],
            PgSslMode::Prefer => vec![own(false).unwrap_or(Tls::IfOffered), Tls::Off],
            PgSslMode::Require | PgSslMode::VerifyCa => vec![own(false).unwrap_or(Tls::Unverified)],
            PgSslMode::VerifyFull => vec![own(true).unwrap_or(Tls::MachineRoots)],
        }
    }

    pub fn verifies_unasked(&self, address: Option<IpAddr>) -> bool {
        self.mode.is_none() && address.is_some_and(|address| !address.to_canonical().is_loopback())
    }

    /// For the driver, with all but the way there. It reads the password file each time.
    pub fn login(&self, host: &Host) -> Result<PgConnectOptions, sqlx::Error> {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("host", &host.name).append_pair("port", &host.port.to_string());
        for name in ["dbname", "user", "password", "options"] {
            query.extend_pairs(self.parameters.get(name).map(|value| (name, value)));
        }
        // The driver would log a malformed line of the password file whole.
        let (options, _) = warnings::caught(|| format!("postgres:///?{}", query.finish()).parse::<PgConnectOptions>());
        let name = self.parameters.get("application_name").map_or("baton", String::as_str);
        // Poolers refuse `extra_float_digits`, and Baton reads no float as text.
        Ok(options?.application_name(name).extra_float_digits(None::<i8>).disable_statement_logging())
    }
}

fn unsupported(name: &str, honoured: &[&str]) -> String {
    let way_out = match name {
        "channel_binding" => "; sslmode=verify-full protects against the same attack",
        "target_session_attrs" => ", since Baton always looks for the primary",
        _ => "",
    };
    match honoured {
        [] => format!("{name} is not supported; take it out of the URL and the environment"),
        _ => format!("{name} is supported only as {}{way_out}", honoured.join(" or ")),
    }
}

/// `postgres://user:password@host:port,host:port/database?name=value`, of which every part may be missing.
fn split(url: &str) -> Result<Parameters, String> {
    const ESCAPE: &str = "in a password, write / as %2F, ? as %3F, @ as %40 and & as %26";
    let rest = url.trim().strip_prefix("postgres://").or_else(|| url.trim().strip_prefix("postgresql://"));
    let rest = rest.ok_or("expected a database URL such as postgres://user@host/database")?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (login, places) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    if database.contains('@') || pairs.map(|pair| pair.split_once('=')).any(|it| it.is_none_or(|it| it.0.contains('@')))
    {
        return Err(format!("it has a stray @, or a parameter without a value; {ESCAPE}"));
    }
    let (names, ports): (Vec<_>, Vec<_>) = (places.split(','))
        .map(|place| match place.strip_prefix('[').and_then(|place| place.split_once(']')) {
            Some((address, port)) => (address, port.strip_prefix(':').unwrap_or(port)),
            None => place.split_once(':').unwrap_or((place, "")),
        })
        .unzip();
    let (names, ports) = (names.join(","), ports.join(","));
    let mut parameters = Parameters::new();
    for (name, text) in
        [("user", user), ("password", password), ("host", &*names), ("port", &*ports), ("dbname", database)]
    {
        let value = percent_decode_str(text).decode_utf8().map_err(|_| format!("its {name} is not UTF-8"))?;
        parameters.insert(name, value.into_owned());
    }
    let mut follows_secret = false;
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        match PARAMETERS.iter().find(|(known, _)| *known == name) {
            Some((known, _)) => {
                parameters.insert(*known, value.into_owned());
                follows_secret = known.ends_with("password");
            }
            None if name == "ssl" && value == "true" => drop(parameters.insert("sslmode", "require".into())),
            None if follows_secret => return Err(format!("an unknown parameter follows a password; {ESCAPE}")),
            None if name.starts_with("ssl") => return Err(unsupported(&name, &[])),
            None => tracing::warn!("The parameter {name} of the database URL has no effect"),
        }
    }
    parameters.retain(|_, value| !value.is_empty());
    Ok(parameters)
}

fn hosts(parameters: &Parameters) -> Result<Vec<Host>, String> {
    let list = |name: &str| parameters.get(name).map_or_else(Vec::new, |list| list.split(',').collect::<Vec<_>>());
    let (names, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = names.len().max(addresses.len()).max(1);
    if [names.len(), addresses.len()].iter().any(|it| ![0, count].contains(it)) || ![0, 1, count].contains(&ports.len())
    {
        return Err("host, hostaddr and port must list as many values as each other".into());
    }
    let host = |index: usize| -> Result<Host, String> {
        let [name, address, port] = [names.get(index), addresses.get(index), ports.get(index).or(ports.first())]
            .map(|value| value.copied().filter(|value| !value.is_empty()));
        let usual = || PgConnectOptions::new_without_pgpass().get_host().to_owned();
        Ok(Host {
            name: name.or(address).map_or_else(usual, str::to_owned),
            address: address.map(str::parse).transpose().map_err(|_| "hostaddr must be an IP address")?,
            port: port.map_or(Ok(5432), str::parse).map_err(|_| "a port must be a number up to 65535")?,
        })
    };
    (0..count).map(host).collect()
}

fn identity(parameters: &Parameters) -> Result<Option<(PathBuf, PathBuf)>, String> {
    match (parameters.get("sslcert"), parameters.get("sslkey")) {
        (None, None) => Ok(None),
        (Some(_), Some(key)) if fs::read_to_string(key).is_ok_and(|pem| pem.contains("ENCRYPTED")) => {
            Err("the file of sslkey is encrypted, and sslpassword is not supported; decrypt it with `openssl pkey`"
                .into())
        }
        (Some(certificate), Some(key)) => Ok(Some((certificate.into(), key.into()))),
        _ => Err("sslcert and sslkey must be given together".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str) -> Result<DatabaseUrl, String> {
        DatabaseUrl::read(url, |_| None, None)
    }

    fn protections(url: &DatabaseUrl, address: &str) -> Vec<Tls> {
        url.protections(address.parse().ok())
    }

    #[test]
    fn hosts_are_listed_in_the_authority_or_in_parameters() -> Result<(), String> {
        for (url, expected) in [
            ("postgres://ann:p%40ss@a:1,b,[::1]:3/shop", "a:1 b:5432 [::1]:3"),
            ("postgresql:///shop?host=a,b&port=7", "a:7 b:7"),
            ("postgres://ann@localhost:9/shop?host=/run/my%20db", "/run/my db:9"),
            ("postgres://%2Frun%2Fdb/shop", "/run/db:5432"),
            ("postgres://?hostaddr=192.0.2.1,192.0.2.2&port=1,2", "192.0.2.1:1 192.0.2.2:2"),
        ] {
            assert_eq!(Vec::from_iter(read(url)?.hosts.iter().map(Host::to_string)).join(" "), expected);
        }
        Ok(())
    }

    #[test]
    fn a_database_beyond_loopback_is_verified_unless_something_says_otherwise() -> Result<(), String> {
        let plain = read("postgres://db/shop")?;
        assert_eq!(protections(&plain, "192.0.2.1"), [Tls::MachineRoots]);
        assert_eq!(protections(&plain, "2001:db8::1"), [Tls::MachineRoots]);
        for loopback in ["127.0.0.1", "127.0.1.1", "::1", "::ffff:127.0.0.1"] {
            assert_eq!(protections(&plain, loopback), [Tls::IfOffered, Tls::Off]);
        }
        assert_eq!(protections(&read("postgres://db/shop?sslmode=require")?, "a socket"), [Tls::Off]);
        assert_eq!(protections(&read("postgres://db/shop?sslmode=disable")?, "192.0.2.1"), [Tls::Off]);
        assert_eq!(protections(&read("postgres://db/shop?sslrootcert=system")?, "::1"), [Tls::MachineRoots]);
        let own = Tls::OwnRoots { file: "ca.pem".into(), checks_name: true };
        assert_eq!(protections(&read("postgres://db/shop?sslrootcert=ca.pem")?, "192.0.2.1"), [own]);
        let variable = |name: &str| (name == "PGSSLMODE").then(|| "require".to_owned());
        let required = DatabaseUrl::read("postgres://db/shop", variable, None)?;
        assert_eq!(protections(&required, "192.0.2.1"), [Tls::Unverified]);
        Ok(())
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name_and_no_secret_is_repeated() {
        for (url, words) in [
            ("postgres://db/shop?channel_binding=require", "channel_binding"),
            ("postgres://db/shop?target_session_attrs=standby", "target_session_attrs"),
            ("postgres://db/shop?sslcrl=s3cret", "sslcrl"),
            ("postgres://db/shop?sslmod=s3cret", "sslmod is not supported"),
            ("postgres://db/shop?sslmode=s3cret", "sslmode must be"),
            ("postgres://db/shop?sslmode=verify-ca", "needs sslrootcert"),
            ("postgres://db/shop?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
            ("postgres://a,b,c/shop?port=1,2", "as many values"),
            ("postgres://ann:s3cret/x@db/shop", "stray @"),
            ("postgres://ann:1?s3cret@db/shop?sslmode=require", "stray @"),
            ("postgres://ann:s3cret", "a port must be"),
            ("postgres://db/shop?password=a&s3cret=b", "follows a password"),
            ("host=db password=s3cret", "expected a database URL"),
        ] {
            let refusal = read(url).err().unwrap_or_default();
            assert!(refusal.contains(words) && !refusal.contains("s3cret"), "{url}: {refusal}");
        }
    }
}
