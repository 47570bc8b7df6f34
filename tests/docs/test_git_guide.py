"""docs/guides/git.md, against git's own HTTP backend and OpenSSH's server."""

import base64

import pytest

from ssh_server import serve_ssh
from tls_server import KEY

PAGE = "docs/guides/git.md"
PROJECT = "git init -q; echo one > app.py; git add app.py; git commit -qm one; echo two > app.py"
SSH_KEY = """
    mkdir -m 700 ../.ssh; ssh-keygen -q -t ed25519 -N '' -f ../.ssh/id_ed25519
    ssh-agent -a "$SSH_AUTH_SOCK"; ssh-add -q ../.ssh/id_ed25519
"""


@pytest.fixture(autouse=True)
def remote(home):
    """A bare repository with the project's first commit. The project has an edit since."""
    folder = home.root / "served/team/app.git"
    home.environment["SSH_AUTH_SOCK"] = str(home.home / "agent")
    home.run("sh", "-ec", f"{PROJECT}; git clone -q --bare . {folder}")
    return folder


def subjects(home, repository):
    return home.run("git", "-C", repository, "log", "--format=%s").split()


def open_with_https_remote(home, network, open_page, serve_tls):
    server = serve_tls(repositories=home.root / "served")
    home.environment["GIT_SSL_CAINFO"] = home.environment["SSL_CERT_FILE"]
    page = open_page(network)
    page.stand_ins["git.example.com"] = server.host
    page.shell.check(f"git remote add origin {server.url}/team/app.git; git commit -qam two")
    return page, server


@pytest.mark.follows(PAGE, "push-over-https")
def test_a_push_over_https_has_the_login(home, network, open_page, serve_tls, remote):
    page, server = open_with_https_remote(home, network, open_page, serve_tls)
    server.login = "Basic " + base64.b64encode(f"dev:{KEY}".encode()).decode()
    (home.home / ".git-credentials").write_text(f"https://dev:{KEY}@{server.host}\n")
    page.shell.check("git config --global credential.helper store")

    page.type_the_rest()

    assert subjects(home, remote) == ["two", "one"]
    assert KEY not in page.shell.run("glassbox exec -- cat ../.git-credentials")[1]


@pytest.mark.follows(PAGE, "push-over-ssh")
def test_a_push_over_ssh_uses_the_agent(home, network, open_page, remote):
    port = serve_ssh(network, home.root / "served", home.home / ".ssh/id_ed25519.pub")
    page = open_page(network)
    page.stand_ins["git.example.com:22"] = f"localhost:{port}"
    # ssh finds its folder through passwd and not $HOME, so it is told where the test's is.
    known_hosts = home.home / ".ssh/known_hosts"
    ssh = f"ssh -F none -o IdentityFile=none -o UserKnownHostsFile={known_hosts}"
    page.shell.check(f"""{SSH_KEY}
        git config core.sshCommand '{ssh}'; git commit -qam two
        git remote add origin ssh://git@localhost:{port}{remote}
        {ssh} -o StrictHostKeyChecking=accept-new -p {port} git@localhost true""")

    page.type_the_rest()

    assert subjects(home, remote) == ["two", "one"]
    assert "PRIVATE KEY" not in page.shell.run("glassbox exec -- cat ../.ssh/id_ed25519")[1]


@pytest.mark.follows(PAGE, "sign-with-an-ssh-key")
def test_a_commit_is_signed_with_an_ssh_key(network, open_page):
    page = open_page(network)
    page.shell.check(f"""{SSH_KEY}
        git config --global gpg.format ssh
        git config --global user.signingkey "$HOME/.ssh/id_ed25519.pub"
        echo "dev@example.invalid $(cat ../.ssh/id_ed25519.pub)" > ../signers""")

    page.type_the_rest()

    verify = "git -c gpg.ssh.allowedSignersFile=../signers verify-commit HEAD"
    assert 'Good "git" signature' in page.shell.check(verify)


@pytest.mark.follows(PAGE, "sign-with-gpg")
def test_a_commit_is_signed_with_gpg(network, open_page):
    page = open_page(network)
    page.shell.check("""
        gpg -q --batch --passphrase '' --quick-gen-key dev@example.invalid ed25519
        git config --global user.signingkey dev@example.invalid""")

    page.type_the_rest()

    assert "Good signature" in page.shell.check("git verify-commit HEAD")


@pytest.mark.follows(PAGE, "fetch-and-never-push")
def test_request_rules_allow_a_fetch_and_no_push(home, network, open_page, serve_tls, remote):
    page, _ = open_with_https_remote(home, network, open_page, serve_tls)

    page.type("glassbox allow")
    page.type("glassbox exec -- git fetch")
    assert page.shell.check("git log --format=%s origin/main") == "one\n"
    page.type("glassbox exec -- git push", status=1)

    assert subjects(home, remote) == ["one"]
    page.shell.check("git push -q origin main")
    assert subjects(home, remote) == ["two", "one"]


@pytest.mark.follows(PAGE, "add-a-worktree")
def test_a_worktree_is_added_in_a_granted_folder(home, network, open_page):
    open_page(network).type_the_rest()

    assert (home.home / "fix/app.py").read_text() == "one\n"


@pytest.mark.follows(PAGE, "hooks-and-configuration")
def test_a_setting_that_was_put_back_is_accepted(network, open_page):
    page = open_page(network)

    page.type("glassbox exec", status=1)
    page.shell.check("! git config core.hooksPath")
    page.type("glassbox accept")

    assert page.shell.check("git config core.hooksPath") == ".husky/_\n"
