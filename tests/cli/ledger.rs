use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::tree;
use crate::world::{Run, World};

const RECORD: &str = "record --agent a --action tool.read --target t --summary s";

#[test]
fn sixteen_writers_lose_nothing_and_do_not_fork_the_chain() {
    let world = World::new();
    std::thread::scope(|scope| {
        for writer in 0..16 {
            let world = &world;
            scope.spawn(move || {
                (0..10).for_each(|n| {
                    drop(
                        world
                            .glassbox(&format!(
                                "record --agent a --action x --summary s --target {writer}-{n}"
                            ))
                            .ok(),
                    )
                })
            });
        }
    });
    assert_eq!(world.json("verify"), json!({"valid": true, "event_count": 160, "broken_at": null}));
    let targets: std::collections::HashSet<_> =
        world.receipts().into_iter().map(|receipt| receipt["target"].to_string()).collect();
    assert_eq!(targets.len(), 160);
}

#[test]
fn a_writer_killed_among_sixteen_does_no_harm() {
    let world = World::new();
    let arguments: Vec<_> = RECORD.split(' ').collect();
    world.glassbox(RECORD).ok();
    let start =
        |fault: &str| world.command(&arguments).env("GLASSBOX_FAULT", fault).spawn().unwrap();
    let writers: Vec<_> = (0..16).map(|n| start(if n == 7 { "1:kill" } else { "" })).collect();
    let finished = writers
        .into_iter()
        .map(|writer| writer.wait_with_output().unwrap())
        .filter(|output| output.status.success())
        .count();
    assert_eq!(finished, 15);
    assert!(world.json("verify")["event_count"].as_u64().unwrap() >= 16);
}

#[test]
fn verify_names_the_first_bad_receipt() {
    let world = World::new();
    (0..3).for_each(|_| drop(world.glassbox(RECORD).ok()));
    let head = world.glassbox("head").ok().stdout;
    let expect_head = format!("verify --expect-head {}", head.split(' ').next().unwrap());
    assert!(world.glassbox(&expect_head).ok().stdout.starts_with("OK:"));
    world.glassbox(&format!("verify --expect-head {}", "0".repeat(64))).exits(1);

    world.rewrite_ledger(|text| text.lines().take(2).flat_map(|line| [line, "\n"]).collect());
    assert_eq!(world.glassbox("verify --json").exits(1).json()["broken_at"], 3);
    world.rewrite_ledger(|text| text.replace(r#""id":2,"#, r#""id":2,"note":"x","#));
    assert!(world.glassbox("verify").exits(1).stdout.starts_with("BROKEN: receipt #2 was edited"));
    world.glassbox("log").ok().says("TAMPERED");
}

#[test]
fn a_submission_comes_back_as_the_receipts_api_shows_it() {
    let world = World::new();
    let created = world.json(r#"record --agent a --action file.write --target f --summary s --before-text x --after-text y --metadata {"ratio":0.1,"big":18446744073709551615,"session_id":"S"}"#);
    assert_eq!(
        (&created["id"], &created["risk"], &created["reversible"]),
        (&json!(1), &json!("medium"), &json!(true))
    );
    assert_eq!(
        created["before_sha256"],
        "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"
    );
    assert!(
        created["created_at"].as_str().unwrap().ends_with("+00:00")
            && created["snapshot_sha256"].is_string()
    );

    let page = world.json("log --session S");
    assert_eq!((&page["total"], &page["next_before_id"]), (&json!(1), &json!(null)));
    assert_eq!(
        page["events"][0]["metadata"],
        json!({"ratio": 0.1, "big": u64::MAX, "session_id": "S"})
    );
    assert_eq!(page["events"][0]["receipt_hash"], created["receipt_hash"]);
    let diff = &world.json("show 1 --diff")["diff"];
    assert!(
        diff["diff"].as_str().unwrap().starts_with("--- a/f\n+++ b/f\n")
            && diff["lines_added"] == 1
    );
}

#[test]
fn submissions_past_a_limit_or_under_a_reserved_name_are_refused() {
    let world = World::new();
    let deep = format!("{}1{}", r#"{"a":"#.repeat(17), "}".repeat(17));
    for (agent, action, metadata) in [
        (" GlassBox ", "x", "{}"),
        ("a", "File.Rollback", "{}"),
        ("", "x", "{}"),
        ("a", "x", "[]"),
        ("a", "x", &deep),
    ] {
        world
            .run(&[
                "record",
                "--agent",
                agent,
                "--action",
                action,
                "--target",
                "t",
                "--summary",
                "s",
                "--metadata",
                metadata,
            ])
            .exits(1);
    }
    assert!(world.receipts().is_empty());
}

#[test]
fn secrets_reach_no_file_in_clear_and_undo_is_still_exact() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let env = format!("API_KEY={token}\nDATABASE_URL=postgres://app:hunter2hunter2@db/app\n");
    let world = World::new();
    world.write(".env", &env);
    world.event(
        "UserPromptSubmit",
        json!({"prompt": format!("use {token} {}", "and go on ".repeat(100))}),
    );
    let call = json!({"tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": format!("GITHUB_TOKEN={token} cat .env")}, "tool_response": {"stdout": env}});
    world.event("PreToolUse", call.clone());
    world.event("PostToolUse", call);
    assert!(crate::world::column(&world.newest()["findings"], "type").contains(&"db_conn".into()));
    let edit = world.edit(".env", &format!("{env}X=1\n"));
    assert_eq!(world.show(edit)["before_sha256"], json!(null));
    world.agent("head -c 20 .env; sleep 0.05; tail -c +21 .env; /bin/echo --password hunter2hunter2; echo more >> .env");
    world.glassbox(&format!("undo --since {edit} -y")).ok();

    assert_eq!(world.read(".env"), env);
    let shown =
        ["log --json", "show 1", "show 3 --diff", "show 4 --diff --json", "diff 4 --redact"]
            .map(|line| world.glassbox(line).ok().bytes);
    for bytes in
        tree::files_under(&world.data).iter().map(|file| fs::read(file).unwrap()).chain(shown)
    {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains(&token[4..]) && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn the_data_folder_is_private() {
    let world = World::with("echo x > a");
    world.agent("rm a");
    world.glassbox("undo -y").ok();
    world.glassbox("log").ok();
    for path in tree::of(&world.data)
        .into_keys()
        .map(|path| world.data.join(path))
        .chain([world.data.clone()])
    {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_data_folder_in_the_workspace_leaves_no_trace_in_git_or_in_captures() {
    let mut world = World::with(
        "git init -q; echo x > a; git add a; git commit -qm a; git init -q --bare ../mirror.git",
    );
    world.set("GLASSBOX_DATA_DIR", world.project.join("data"));
    world.exec(&["--no-sandbox"], "echo y > a").ok();
    assert_eq!(crate::world::column(&world.newest()["files"], "path"), ["a"]);
    assert_eq!(world.sh("git status --porcelain"), " M a\n");
    let pushed = world.sh("git add -A; git commit -qm b; git push -q --mirror ../mirror.git; git -C ../mirror.git log --all --format= --name-only");
    assert_eq!(pushed, "a\na\n");
}

#[test]
fn reading_without_a_ledger_says_what_to_do() {
    let world = World::new();
    for command in ["log", "show 1", "verify", "head", "undo"] {
        let run: Run = world.glassbox(command).exits(1).says("glassbox exec");
        assert!(run.stderr.starts_with("glassbox: there is no ledger") && !world.data.exists());
    }
    world.glassbox("show x").exits(2);
}

#[test]
fn an_export_that_has_been_changed_neither_verifies_nor_imports() {
    let (world, other) = (World::new(), World::new());
    world.agent("touch a");
    let export = world.json("export").to_string();
    other.write("whole", &export);
    for changed in [r#""target":"ls""#, r#""target":"ls","target":"TARGET""#] {
        let target = world.newest()["target"].clone();
        let changed = changed.replace(r#""TARGET""#, &target.to_string());
        other.write("changed", &export.replacen(&format!(r#""target":{target}"#), &changed, 1));
        other.glassbox("verify changed").fails();
        other.glassbox("import changed").fails();
    }
    other.glassbox("import whole").ok();
}

#[test]
fn a_damaged_receipt_is_not_restored_from_an_archive() {
    let world = World::with("echo 1 > a");
    world.agent("echo 2 > a");
    world.agent("echo 3 > a");
    world.glassbox("rotate -y").ok();
    let id = world.agent("echo fourth > a");
    world.rewrite_ledger(|text| text.replace("fourth", "forged"));
    world.glassbox(&format!("restore {id} --to ../out")).fails();
    assert!(!world.has("../out/a"));
}
