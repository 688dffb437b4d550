"""A certificate authority that lasts for one test, and the PEM files that it issues."""

import ssl
from dataclasses import dataclass
from pathlib import Path

import trustme


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path


class Authority:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._authority = trustme.CA()
        self.roots = folder / "roots.pem"
        self._authority.cert_pem.write_to_path(self.roots)

    def issue(self, name: str, into: Identity | None = None) -> Identity:
        """`name` is a host, an address or a user."""
        identity = into or Identity(self.roots.with_name(f"{name}.pem"), self.roots.with_name(f"{name}.key"))
        issued = self._authority.issue_cert(name, common_name=name)
        identity.certificate.write_bytes(b"".join(part.bytes() for part in issued.cert_chain_pems))
        issued.private_key_pem.write_to_path(identity.key)
        return identity

    def context(self, identity: Identity | None = None) -> ssl.SSLContext:
        """For a client that trusts only this authority."""
        context = ssl.create_default_context(cafile=self.roots)
        if identity:
            context.load_cert_chain(identity.certificate, identity.key)
        return context
