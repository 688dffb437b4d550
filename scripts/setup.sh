#!/bin/sh
# Installs what a make target needs and this machine lacks, and says so first.
# When nothing is missing it prints nothing and uses no network. To add a tool, add a `need` line to `main`.
set -eu
cd "$(dirname "$0")/.."

main() {
    case "${1:-}" in
        run | test | activemq | bridges | engines) ;;
        *) fail "usage: scripts/setup.sh run|test|activemq|bridges|engines" ;;
    esac
    has cargo || fail "Rust is not installed: there is no cargo on PATH. See https://rustup.rs."

    #    What            Test               apt                     dnf                 brew
    need "a C compiler"  "has cc"           "gcc libc6-dev"         gcc                 gcc
    need PostgreSQL      has_database       postgresql              postgresql-server   postgresql@17
    need Node.js         "has node"         nodejs                  nodejs              node
    need npm             "has npm"          npm                     npm                 node
    if [ "$1" = test ]; then
        need PostgreSQL  has_postgres       postgresql              postgresql-server   postgresql@17
        need "Python 3.10 or newer with venv" \
                         has_python         "python3 python3-venv"  python3             python
        # pip compiles Qpid Proton with these.
        need "Python's headers" \
                         has_python_headers python3-dev             python3-devel       python
        need pkg-config  "has pkg-config"   pkg-config              pkgconf-pkg-config  pkgconf
        need "OpenSSL's headers" \
                         "pkg-config --exists openssl" libssl-dev   openssl-devel       openssl
        need PgBouncer   has_pgbouncer      pgbouncer               pgbouncer           pgbouncer
        need Tinyproxy   "has tinyproxy"    tinyproxy-bin           tinyproxy           tinyproxy
        need MariaDB     "has mariadb-install-db" \
                         "mariadb-server-core mariadb-client-core" mariadb-server mariadb
        need curl        "has curl"         curl                    curl                curl
        need zip         "has zip"          zip                     zip                 zip
        need xmllint     "has xmllint"      libxml2-utils           libxml2             libxml2
        need xsltproc    "has xsltproc"     xsltproc                libxslt             libxslt
        need "a JDK"     "has javac"        default-jdk-headless    java-devel          openjdk
        need Saxon-HE    scripts/find-saxon.sh libsaxonhe-java      saxon               saxon
        need Chromium    has_chromium       chromium                chromium            chromium
        need Dovecot     has_dovecot        dovecot-imapd           dovecot             dovecot
        need OpenLDAP    has_slapd          slapd                   openldap-servers    openldap
        need OpenSSH     has_openssh        openssh-server          openssh-server      openssh
        need OpenSSH     "has sftp"         openssh-client          openssh-clients     openssh
        need "a JDK"     "has javac"        default-jdk-headless    java-devel          openjdk
        # Only Debian and its kin package these. They come without the broker, and so without its service.
        if has apt-get; then
            need "ActiveMQ's client and Spring" \
                         has_jms            "libactivemq-java libspring-jms-java libcommons-logging-java" - -
        fi
        has_openssh || mask ssh.service ssh.socket
        has_dovecot || mask dovecot.service dovecot.socket
        has_slapd || mask slapd.service
    fi
    if [ "$1" = activemq ] || [ "$1" = bridges ]; then
        has apt-get || fail "These tests need Debian's brokers, and there is no apt-get."
        need ActiveMQ    has_activemq       activemq                -                   -
    fi
    if [ "$1" = bridges ]; then
        need RabbitMQ    has_rabbitmq       rabbitmq-server         -                   -
        has_rabbitmq || mask_rabbitmq
    fi
    install_packages

    if [ "$1" = test ]; then
        install_rust_component fmt rustfmt
        install_rust_component clippy clippy
        install_python_packages
        install_javascript tests/stompjs
        install_javascript tests/rhea
        install_console_tools
    fi
    if [ "$1" = engines ]; then
        # Without scripts, one of which would report the installation of Restate to its makers.
        install_javascript tests/bench/dbos --no-package-lock --ignore-scripts
        install_javascript tests/bench/restate --no-package-lock --ignore-scripts
        install_newer_node
    fi
}

say() { printf '%s\n' "$*" >&2; }
fail() { say "$@"; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }
has_postgres() { scripts/find-postgres.sh; }
has_database() { [ -n "${BATON_DATABASE_URL:-}${DATABASE_URL:-}" ] || has_postgres; }
has_pgbouncer() { has pgbouncer || [ -x /usr/sbin/pgbouncer ]; }
has_dovecot() { (PATH=$PATH:/usr/sbin && has dovecot && { ! has apt-get || [ -x /usr/lib/dovecot/imap ]; }); }
has_slapd() { (PATH=$PATH:/usr/sbin:/opt/homebrew/opt/openldap/libexec && has slapd); }
has_openssh() { has sshd || [ -x /usr/sbin/sshd ]; }
has_activemq() { [ -f /usr/share/activemq/bin/activemq.jar ]; }
has_jms() { (cd /usr/share/java && ls activemq-client.jar spring3-jms.jar commons-logging.jar); }
has_rabbitmq() { [ -x /usr/lib/rabbitmq/bin/rabbitmq-server ]; }
has_chromium() { has chromium || has chromium-browser || has google-chrome; }
has_python() { python3 -c 'import ensurepip, sys, venv; sys.exit(sys.version_info < (3, 10))'; }
has_python_headers() { [ -f "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ]; }

manager=
for candidate in apt-get dnf brew; do
    if has $candidate; then manager=$candidate; break; fi
done
missing='' packages='' checks=true

# need WHAT TEST APT DNF BREW: notes the packages that provide WHAT, unless the command TEST succeeds.
need() {
    if $2 >/dev/null 2>&1; then return; fi
    case ", $missing," in *", $1,"*) return ;; esac
    missing="${missing:+$missing, }$1"
    checks="$checks && $2"
    case $manager in
        apt-get) packages="$packages $3" ;;
        dnf) packages="$packages $4" ;;
        brew) packages="$packages $5" ;;
    esac
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        fail "That needs root, and there is no sudo. Install those packages as root and try again."
    fi
}

# shellcheck disable=SC2086 # $packages is a list of words
install_packages() {
    [ -n "$missing" ] || return 0
    [ -n "$manager" ] || fail "Missing: $missing. There is no apt-get, dnf or brew, so install that and try again."
    say "Missing: $missing. Installing with $manager:$packages"
    case $manager in
        apt-get)
            # One broken source makes the update fail, while the packages may well be in another.
            as_root apt-get update -q || say "Some package lists could not be updated; going on with the rest."
            as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l \
                apt-get install -qy --no-install-recommends -o DPkg::Lock::Timeout=300 $packages </dev/null
            ;;
        dnf) as_root dnf install -y $packages ;;
        brew) brew install $packages ;;
    esac
    hash -r
    eval "$checks" >/dev/null 2>&1 || fail "Installed$packages, but one of these is still not usable: $missing."
}

# The packages would start services that listen on every interface. The tests run their own, on loopback.
mask() {
    [ -d /run/systemd/system ] || return 0
    say "Masking $*, so that no system service starts. \`systemctl unmask\` undoes that."
    as_root systemctl mask "$@"
}

mask_rabbitmq() {
    mask rabbitmq-server.service
    has epmd || mask epmd.service epmd.socket
}

# install_rust_component SUBCOMMAND COMPONENT
install_rust_component() {
    if cargo "$1" --version >/dev/null 2>&1; then return; fi
    has rustup || fail "Missing: $2. Install it the way you installed Rust, and try again."
    say "Missing: $2. Installing it with rustup."
    rustup component add "$2"
}

# The stamp is written last, so an interrupted install is repeated. It names the folder, since a venv cannot move.
install_python_packages() {
    wanted=$(pwd -P; cat tests/requirements.txt)
    if [ "$wanted" = "$(cat .venv/installed 2>/dev/null)" ] && .venv/bin/python -c '' 2>/dev/null; then return; fi
    say "Installing the Python packages of tests/requirements.txt into .venv"
    python3 -m venv --clear .venv
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --requirement tests/requirements.txt
    printf '%s\n' "$wanted" >.venv/installed
}

# install_javascript FOLDER [FLAGS]: the versions in its package.json are exact, and it has no lock file.
install_javascript() {
    if cmp -s "$1/package.json" "$1/node_modules/installed"; then return; fi
    say "Installing the JavaScript packages of $1"
    (cd "$1" && shift && npm install --loglevel=error "$@" && cp package.json node_modules/installed)
}

# For Restate's SDK alone. The machine's own Node.js stays as it is.
install_newer_node() {
    if [ -x .venv/node-22/bin/node ] || node -e 'process.exit(+(parseInt(process.versions.node) < 22))'; then return; fi
    has micromamba || fail "Restate needs Node.js 22 or newer. Install that, or micromamba, which then fetches it."
    say "Installing Node.js 22 from conda-forge into .venv/node-22"
    micromamba create --quiet --yes --prefix "$(cd .venv && pwd -P)/node-22" --channel conda-forge nodejs=22
}

# The linters and axe. The console's own build installs what it needs in Cargo's target folder.
install_console_tools() {
    if cmp -s web/package-lock.json web/node_modules/installed; then return; fi
    say "Installing the JavaScript packages of web"
    (cd web && npm ci --prefer-offline --loglevel=error && cp package-lock.json node_modules/installed)
}

main "$@"
