"""A mock OpenID Connect provider with discovery, key rotation and token signing."""

import secrets
import time

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from support.mock_server import MockResponse, MockServer

AUDIENCE = "https://tools.example.com/mcp"


def generate_key(algorithm):
    return rsa.generate_private_key(65537, 2048) if algorithm == "RS256" else ec.generate_private_key(ec.SECP256R1())


class MockIssuer(MockServer):
    """A mock server for the discovery document and the key set, which signs tokens with its current key."""

    def __init__(self):
        super().__init__(default=self._respond)
        self.advertised_url = self.url
        self.is_down = False
        self.key_fetch_count = 0
        self.replace_key("RS256")

    def replace_key(self, algorithm="ES256"):
        self.algorithm, self.key, self.key_id = algorithm, generate_key(algorithm), secrets.token_hex(4)

    def sign_token(self, *, key=None, algorithm=None, key_id=None, header=None, **claims):
        """Return a signed JWT with valid default claims; a claim passed as None is omitted."""
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": "ada", "exp": int(time.time()) + 600} | claims
        claims = {name: value for name, value in claims.items() if value is not None}
        algorithm = algorithm or self.algorithm
        key = None if algorithm == "none" else jwt.Key.load(key or self.key, algorithm)
        return jwt.encode(claims, key, algorithm, {"kid": key_id or self.key_id} | (header or {}))

    def _respond(self, request):
        if self.is_down:
            return MockResponse(500)
        if request.path == "/.well-known/openid-configuration":
            return {"issuer": self.advertised_url, "jwks_uri": f"{self.url}/keys"}
        self.key_fetch_count += 1
        public_jwk = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.key.public_key(), as_dict=True)
        return {"keys": [public_jwk | {"kid": self.key_id, "use": "sig"}]}
