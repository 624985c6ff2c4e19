// An OpenID Connect issuer on `oidc-provider`. It prints its URL, and gives JWT access tokens for client credentials.
//
//   POST /token   grant_type=client_credentials, client_id=alice|bob, client_secret=secret, scope, resource
//   POST /rotate  replaces the signing key
//
// A token's audience is the `resource` that was asked for, except that EXPIRED gives a stale token for AGENTS.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const AGENTS = "https://agents.example";
const EXPIRED = "https://expired.example";
const SCOPES = ["agents", "orders"];
const LIFETIME = 3600;

function backdate(_context, _token, { payload }) {
  if (payload.aud === EXPIRED) {
    const exp = payload.iat - 600;
    Object.assign(payload, { aud: AGENTS, iat: exp - LIFETIME, exp });
  }
}

function providerWithNewKey(issuer) {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  return new Provider(issuer, {
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    scopes: SCOPES,
    ttl: { ClientCredentials: LIFETIME },
    formats: { customizers: { jwt: backdate } },
    clients: ["alice", "bob"].map((name) => ({
      client_id: name,
      client_secret: "secret",
      token_endpoint_auth_method: "client_secret_post",
      grant_types: ["client_credentials"],
      response_types: [],
      redirect_uris: [],
    })),
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_context, audience) => ({
          audience,
          scope: SCOPES.join(" "),
          accessTokenFormat: "jwt",
        }),
      },
    },
  }).callback();
}

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
let provider = providerWithNewKey(issuer);
server.on("request", (request, response) => {
  if (request.method === "POST" && request.url === "/rotate") {
    provider = providerWithNewKey(issuer);
    response.end();
  } else {
    provider(request, response);
  }
});
console.log(issuer);
