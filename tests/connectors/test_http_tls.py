"""Requests over TLS, to a server whose certificate comes from a private authority."""

import datetime
import os
import ssl
import subprocess
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from support.mock_server import MockServer
from support.project import FLOWOPS

DATES = datetime.datetime(2020, 1, 1), datetime.datetime(2120, 1, 1)


@pytest.fixture
def tls_api(tmp_path):
    signer, key = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()
    authority, name = map(x509.Name.from_rfc4514_string, ("CN=Authority", "CN=Server"))
    root = (
        x509.CertificateBuilder(authority, authority, signer.public_key(), 1, *DATES)
        .add_extension(x509.BasicConstraints(True, None), True)
        .add_extension(x509.KeyUsage(*[False] * 5, True, *[False] * 3), True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(signer.public_key()), False)
    )
    leaf = (
        x509.CertificateBuilder(authority, name, key.public_key(), 2, *DATES)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "authority.pem").write_bytes(root.sign(signer, None).public_bytes(Encoding.PEM))
    (tmp_path / "server.pem").write_bytes(private + leaf.sign(signer, None).public_bytes(Encoding.PEM))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem")
    with MockServer(tls=tls) as api:
        yield api


def test_untrusted_certificate_is_rejected(flow, tls_api):
    result = flow.write_step(f"http: {{method: POST, url: {tls_api.url}}}").call()
    assert "its certificate is not trusted" in result.error
    assert (tls_api.requests, result.writes) == ([], [])


def test_private_ca_is_trusted_for_its_signed_names(flow, project, tls_api, tmp_path):
    flow.write(
        f"""\
        read: {{http: {{url: {tls_api.url}/read}}}}
        write: {{http: {{method: POST, url: {tls_api.url}/write}}}}
        misnamed: {{on_error: continue, http: {{url: "https://localhost:{tls_api.port}/misnamed"}}}}
        """,
        "{{ steps.read.status }} {{ steps.write.status }} {{ errors.misnamed[0].message }}",
    )
    env_with_ca = os.environ | {"SSL_CERT_FILE": str(tmp_path / "authority.pem")}
    stdout = subprocess.check_output([*FLOWOPS, "run", "go"], cwd=project.root, env=env_with_ca, text=True)
    assert stdout == f"200 200 could not connect to localhost:{tls_api.port}: its certificate is not trusted\n"
    assert tls_api.paths == ["/read", "/write"]
