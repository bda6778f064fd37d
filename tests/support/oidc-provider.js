// Runs the certified OpenID provider `oidc-provider` on loopback, with its development login page.
// Arguments: the port, a JSON file of clients, and a JSON file of claims by subject, read on each use.

import { readFileSync } from "node:fs";
// @ts-expect-error The package has no type declarations.
import Provider from "oidc-provider";

const [port, clientsPath, accountsPath] = process.argv.slice(2);

/** @param {string} path */
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/**
 * @param {unknown} _context
 * @param {string} sub
 */
const findAccount = (_context, sub) => ({
  accountId: sub,
  claims: () => ({ ...readJson(accountsPath)[sub], sub }),
});

new Provider(`http://127.0.0.1:${port}`, {
  clients: readJson(clientsPath),
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  pkce: { required: () => true },
  findAccount,
}).listen(Number(port), "127.0.0.1");
