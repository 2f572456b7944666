"""A site with a login form, whose ways of greeting and refusing can be chosen."""

import secrets
from urllib.parse import parse_qs

from tests.support.replies import cookies_of, links, redirect
from tests.support.web_server import Response

PASSWORD = "hunter2 &é"
PRIVATE = [f"/private/{n}" for n in range(30)]
FORM = """<meta charset=utf-8><form action=/search><input name=q></form>
<form method=post action=/register><input name=user><input name=email><input name=pass></form>
<form method=POST action="/login"><input type=hidden name=token value="{token}">
<input name=user><input type=password name=pass><input type=checkbox name=remember>
<button name=go value=1>In</button><button name=forgot value=1>Forgot</button></form>"""


class LoginSite:
    """`refusal` is a status, a path to redirect to, `redirect`, `form` or `teaser`.

    A session ends after `lifetime` pages.
    With `greets_once`, only the answer to the form shows the text of success.
    """

    def __init__(self, refusal="403", lifetime=10**6, greets_once=False, forbidden=0):
        self.refusal, self.lifetime, self.greets_once = refusal, lifetime, greets_once
        self.forbidden = [f"/admin/{n}" for n in range(forbidden)]
        self.password = PASSWORD
        self.pages_left: dict[str, int] = {}
        self.submissions: list[dict] = []

    def login(self, site, password=PASSWORD):
        fields = {"user": "me", "pass": password}
        return {"url": site.url("/login"), "fields": fields, "success": "Signed in as me"}

    def __call__(self, request):
        session = cookies_of(request).get("session", "")
        if request.path == "/robots.txt":
            return ""
        if request.method == "POST":
            return self._submit(request, session)
        if request.path.startswith("/login"):
            return self._form()
        is_in = self.pages_left.get(session, 0) > 0
        banner = "<p>Signed in as <b>me</b></p>" if is_in and not self.greets_once else ""
        if request.path == "/":
            return banner + links("/login", "/logout", *self.forbidden, *PRIVATE)
        if request.path == "/logout":
            self.pages_left.pop(session, None)
            return "Bye"
        if not is_in:
            return self._refuse(request)
        if request.path in self.forbidden:
            return Response(banner + "Administrators only", 403)
        self.pages_left[session] -= 1
        return banner + f"secret of {request.path}"

    def _form(self, status=200):
        session = secrets.token_hex(8)
        headers = {"Set-Cookie": f"session={session}; Path=/"}
        return Response(FORM.format(token="t" + session), status, headers)

    def _submit(self, request, session):
        form = {name: values[0] for name, values in parse_qs(request.body.decode()).items()}
        self.submissions.append(form)
        if form != {"token": "t" + session, "user": "me", "pass": self.password, "go": "1"}:
            return self._form()
        self.pages_left[session := secrets.token_hex(8)] = self.lifetime
        cookie = f"session={session}; Path=/; HttpOnly"
        if self.greets_once:
            return Response("Signed in as me", headers={"Set-Cookie": cookie})
        return redirect("/", cookies=[cookie])

    def _refuse(self, request):
        if self.refusal == "redirect":
            return redirect(f"/login?next={request.path}")
        if self.refusal == "form":
            return self._form()
        if self.refusal.startswith("/"):
            return redirect(self.refusal)
        return Response("Members only", 200 if self.refusal == "teaser" else int(self.refusal))
