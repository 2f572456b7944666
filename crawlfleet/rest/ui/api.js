// Calls the REST service. The token is kept for this tab only.

export class Unauthorized extends Error {}

export const setToken = (token) => sessionStorage.setItem("token", token);

export async function call(route, request) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`../${route}`, {
    method: request ? "POST" : "GET",
    body: request && JSON.stringify(request),
    headers: {
      "Content-Type": "application/json",
      ...(token && /^[ -~]+$/.test(token) && { Authorization: `Bearer ${token}` }),
    },
    signal: AbortSignal.timeout(30000),
  });
  if (response.status === 401) throw new Unauthorized(token ? "That token is wrong." : "");
  const { data, error } = await response.json();
  if (error) throw new Error(error.cause ?? error.message);
  return data;
}

export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(4));
  return [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
