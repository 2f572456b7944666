"""Small sites made with real docsify, React and Vue, whose packages come from npm."""

import json
import os
import re
import subprocess
import tarfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from crawlfleet.local.downloads import cached
from crawlfleet.utils.errors import CrawlfleetError
from tests.support.servers import program, unavailable
from tests.support.sites import prose
from tests.support.web_server import Request, Response

# Each file by the name that it is served under: its package, and its path there.
FILES = {
    "docsify.min.js": ("docsify@5.0.0", "dist/docsify.min.js"),
    "docsify.css": ("docsify@5.0.0", "dist/themes/core.min.css"),
    "vue.js": ("vue@3.5.48", "dist/vue.global.prod.js"),
    "vue-router.js": ("vue-router@4.5.1", "dist/vue-router.global.prod.js"),
    "react.js": ("react@18.3.1", "umd/react.production.min.js"),
    "react-dom.js": ("react-dom@18.3.1", "umd/react-dom.production.min.js"),
    "router.js": ("@remix-run/router@1.23.0", "dist/router.umd.min.js"),
    "react-router.js": ("react-router@6.30.1", "dist/umd/react-router.production.min.js"),
    "react-router-dom.js": (
        "react-router-dom@6.30.1",
        "dist/umd/react-router-dom.production.min.js",
    ),
}
FANOUT = 4

_DOCSIFY = """<link rel=stylesheet href=/lib/docsify.css><div id="app"></div>
<script>window.$docsify = {loadSidebar: true, subMaxLevel: 2}</script>
<script src=/lib/docsify.min.js></script>"""
_VUE = """<div id="app"></div><script src=/lib/vue.js></script>
<script src=/lib/vue-router.js></script><script>
const Item = {
  data: () => ({item: null}),
  async created() {
    this.item = await (await fetch(`/api/${this.$route.params.n || 0}`)).json();
  },
  template: `<article v-if="item"><h1>{{ item.title }}</h1><p>{{ item.text }}</p>
    <img :src="'/photo/' + item.n + '.png'"><router-link to="/">Home</router-link>
    <router-link v-for="n in item.next" :to="'/item/' + n">Item {{ n }}</router-link></article>`,
};
const router = VueRouter.createRouter({
  history: VueRouter.HISTORY(),
  routes: [{path: "/", component: Item}, {path: "/item/:n", component: Item}],
});
Vue.createApp({template: "<router-view :key='$route.path'/>"}).use(router).mount("#app");
</script>"""
_REACT = """<noscript>You need to enable JavaScript to run this app.</noscript><div id="root"></div>
<script src=/lib/react.js></script><script src=/lib/react-dom.js></script>
<script src=/lib/router.js></script><script src=/lib/react-router.js></script>
<script src=/lib/react-router-dom.js></script><script>
const h = React.createElement, {Link, RouterProvider, useLoaderData} = ReactRouterDOM;
function Item() {
  const item = useLoaderData();
  return h("article", null, h("h1", null, item.title), h("p", null, item.text),
    h("img", {src: `/photo/${item.n}.png`}), h(Link, {to: "/"}, "Home"),
    item.next.map((n) => h(Link, {key: n, to: `/item/${n}`}, `Item ${n}`)));
}
const loader = ({params}) => fetch(`/api/${params.n || 0}`);
const router = ReactRouterDOM.createBrowserRouter(
  ["/", "/item/:n"].map((path) => ({path, loader, element: h(Item)})));
ReactDOM.createRoot(document.getElementById("root")).render(h(RouterProvider, {router}));
</script>"""
SHELLS = {
    "docsify": _DOCSIFY,
    "react": _REACT,
    "vue": _VUE.replace("HISTORY", "createWebHistory"),
    "vue-hash": _VUE.replace("HISTORY", "createWebHashHistory"),
}


@dataclass
class App:
    """A handler for WebServer. Page 0 is the home page, and each page links to a few more."""

    kind: str
    pages: int

    def __post_init__(self):
        libraries()

    def text(self, n: int) -> str:
        return prose((self.kind, n), 120)

    def path(self, n: int) -> str:
        form = {"docsify": "/#/item{}", "vue-hash": "/#/item/{}"}.get(self.kind, "/item/{}")
        return form.format(n) if n else "/"

    def __call__(self, request: Request) -> Response | None:
        path = request.path.partition("?")[0]
        if (name := path.removeprefix("/lib/")) in FILES:
            kind = "text/css" if name.endswith(".css") else "text/javascript"
            return Response(libraries()[name], headers={"Content-Type": kind})
        if path == "/_sidebar.md":
            return self._markdown("- [Home](/)\n- [First](/item1)")
        if found := re.fullmatch(r"/(?:README|item(\d+))\.md", path):
            n = int(found[1] or 0)
            links = " ".join(f"[Item {m}](/item{m})" for m in self._next(n))
            code = f"```js\nconst item = {n};\n```"
            return self._markdown(f"# Item {n}\n\n{self.text(n)}\n\n## More\n\n{code}\n\n{links}")
        if found := re.fullmatch(r"/api/(\d+)", path):
            n = int(found[1])
            item = {"n": n, "title": f"Item {n}", "text": self.text(n), "next": self._next(n)}
            return Response(json.dumps(item), headers={"Content-Type": "application/json"})
        if re.fullmatch(r"/|/item/\d+", path):
            return Response(f"<!doctype html><meta charset=utf-8><title>App</title>{self._shell}")
        return None

    @property
    def _shell(self) -> str:
        return f"<body>{SHELLS[self.kind]}"

    def _next(self, n: int) -> list[int]:
        return [m for m in range(n * FANOUT + 1, (n + 1) * FANOUT + 1) if m < self.pages]

    def _markdown(self, text: str) -> Response:
        return Response(text, headers={"Content-Type": "text/markdown"})


@cache
def libraries() -> dict[str, bytes]:
    """Call it from a session's fixture first, so that the download still has its proxy."""
    try:
        packages = sorted({package for package, _ in FILES.values()})
        name = "npm-" + "-".join(package.rpartition("@")[2] for package in packages)
        folder = cached(name, "docsify, React and Vue", "make npm work", _download)
    except CrawlfleetError as error:
        unavailable(error)
    return {name: (folder / name).read_bytes() for name in FILES}


def _download(folder: Path) -> None:
    npm = program("npm", "nodejs")
    env = os.environ | {"PATH": f"{npm.parent}{os.pathsep}{os.environ['PATH']}"}
    packages = sorted({package for package, _ in FILES.values()})
    command = [npm, "pack", "--silent", "--ignore-scripts", *packages]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise CrawlfleetError(f"npm failed: {done.stderr[-500:]}")
    archives = dict(zip(packages, done.stdout.split(), strict=True))
    for name, (package, path) in FILES.items():
        with tarfile.open(folder / archives[package]) as archive:
            (folder / name).write_bytes(archive.extractfile(f"package/{path}").read())
