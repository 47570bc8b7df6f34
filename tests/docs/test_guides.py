"""The guides to packages, servers, secrets, CI and a collector."""

import ssl

import pytest

from asking import serve_npm_registry
from clients import ClaudeCode
from offline_network import QuietHandler
from otlp_receiver import Receiver, attributes_of, issue_certificates
from sealed_home import find_program
from steps import shell
from tls_server import KEY

DEPLOY_TOKEN = "dep-9Xw2Lq7Rt4Bn8Km3Vc6Hz1"


def put_npm_on_path(home):
    for program in ["node", "npm"]:
        (home.root / "bin" / program).symlink_to(find_program(f"{program.upper()}_BIN", program))


@pytest.mark.follows("docs/guides/packages.md")
def test_packages(home, network, open_page):
    put_npm_on_path(home)
    serve_npm_registry(home, network)
    page = open_page(network)
    page.stand_ins["left-pad"] = "tiny"
    page.shell.check("npm install --package-lock-only --no-audit")
    installed, cache = home.workspace / "node_modules/tiny", "ls -R ../.npm/_cacache || true"
    cache_before = page.shell.check(cache)

    page.type("glassbox init")
    page.type("glassbox exec -- npm install")
    assert installed.exists()
    assert page.shell.check(cache) == cache_before
    page.type("glassbox allow")

    page.shell.check("glassbox undo --yes")
    assert "tiny" not in (home.workspace / "package.json").read_text()
    assert installed.exists()

    # From here on, only the person's own cache has the package.
    page.shell.check("glassbox redo --yes; glassbox sandbox rm --caches; npm ci --no-audit")
    page.shell.check("rm -r node_modules")
    page.type("glassbox exec -- npm ci --offline")
    assert installed.exists()

    page.type_the_rest()
    page.shell.check("ls ../.npm/_cacache/index-v5")
    assert page.shell.run("glassbox exec -- ls ../.npm/_cacache/index-v5")[0] != 0


@pytest.mark.follows("docs/guides/dev-server.md")
def test_dev_server(home, network, open_page):
    class Service(QuietHandler):
        def do_GET(self):
            self.respond("text/plain", "ok\n")

    (home.workspace / "index.html").write_text("<h1>Hello</h1>\n")
    page, port = open_page(network), network.serve(Service)
    page.stand_ins[":4000"] = f":{port}"

    for start in ["glassbox exec", "curl", "glassbox sandbox list", "glassbox sandbox rm"]:
        page.type(start)
    assert page.shell.run("curl -s http://127.0.0.1:8000/")[0] != 0

    for start in ["glassbox exec", "curl", "glassbox config"]:
        page.type(start)
    assert page.shell.run(f"glassbox exec -- curl -s http://localhost:{port}/health")[0] != 0
    page.type_the_rest()


@pytest.mark.follows("docs/guides/secrets.md")
def test_secrets(home, network, open_page, serve_tls):
    server = serve_tls()
    (home.workspace / ".env").write_text(f"PORT=3000\nAPI_TOKEN={KEY}\n")
    (home.workspace / "config").mkdir()
    (home.workspace / "config/credentials.json").write_text(KEY)
    home.environment["DEPLOY_TOKEN"] = DEPLOY_TOKEN
    page = open_page(network)
    page.stand_ins["api.example.com"] = server.host

    page.type("cat .env")
    assert KEY not in page.type("glassbox exec -- cat .env")
    assert DEPLOY_TOKEN not in page.shell.check("glassbox exec -- env")
    assert DEPLOY_TOKEN in page.shell.check("glassbox exec --pass-env DEPLOY_TOKEN -- env")

    read_other_file = "glassbox exec -- cat config/credentials.json"
    assert KEY in page.shell.check(read_other_file)
    page.type("glassbox config add")
    assert KEY not in page.shell.run(read_other_file)[1]

    page.type_the_rest()
    assert (server.got(f"Bearer {KEY}"), server.got(f"Bearer {DEPLOY_TOKEN}")) == (True, True)
    assert KEY in page.shell.check("glassbox exec --reveal '*' -- cat .env")


@pytest.mark.follows("docs/guides/ci.md")
def test_ci(home, network, open_page):
    claude = ClaudeCode(home, network)
    put_npm_on_path(home)
    serve_npm_registry(home, network)
    home.environment["CI"] = "true"
    (home.home / "other.txt").write_text("other\n")
    steps = ["echo fixed > app.py", "echo key=$ANTHROPIC_API_KEY.", "cat ../other.txt"]
    claude.load({"Fix the failing test": [shell(step) for step in steps]})
    page = open_page(network)
    page.shell.check("git init -q; echo broken > app.py; git add .; git commit -qm one")

    for start in ["export", "export", "glassbox sandbox verify"]:
        page.type(start)
    page.type("glassbox run")
    assert "key=." in claude.model.results["Fix the failing test"][1]

    for command in ["diff", "view", "export", "key", "verify"]:
        page.type(f"glassbox {command}")
    page.shell.check('git checkout -q app.py; git apply "$OUT/change.patch"')
    assert (home.workspace / "app.py").read_text() == "fixed\n"
    assert "Fix the failing test" in page.shell.check('cat "$OUT/report.html"')

    gate = page.remaining[0].line
    assert page.type("glassbox sandbox report", status=1) == ""
    page.shell.check(f'GLASSBOX_DATA_DIR="$(mktemp -d)"; glassbox exec -- true; {gate}')


@pytest.mark.follows("docs/guides/collector.md")
def test_collector(home, open_page, request):
    issue_certificates(home.root)
    tls, receiver = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Receiver()
    tls.load_cert_chain(home.root / "server.pem")
    receiver.start(tls)
    request.addfinalizer(receiver.stop)
    authority = str(home.root / "ca.pem")
    home.environment |= {"TOKEN": KEY, "USER": "dev", "OTEL_EXPORTER_OTLP_CERTIFICATE": authority}
    page = open_page(None)
    page.stand_ins["https://collector.example.com:4318"] = receiver.url
    page.shell.check("glassbox exec -- touch one; glassbox exec -- touch two")

    for start in ["export", "export", "glassbox export", "glassbox export"]:
        page.type(start)

    [arrival] = receiver.arrivals
    assert arrival.headers["authorization"] == f"Bearer {KEY}"
    assert attributes_of(arrival.request.resource_logs[0].resource)["user.name"] == "dev"
    assert [log["glassbox.target"] for log in receiver.kept()] == ["touch one", "touch two"]

    page.shell.run(f"HASH={receiver.kept()[-1]['glassbox.receipt_hash']}")
    page.type("glassbox verify")


@pytest.mark.follows("docs/guides/containers.md")
def test_containers(network, open_page):
    assert "confines with user namespaces" in open_page(network).type("glassbox doctor")
