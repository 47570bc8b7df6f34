use serde_json::{Value, json};

use crate::world::{World, column};

const SESSION: &[&str] = &["--session", "work"];

fn hunks(review: &Value) -> Vec<Value> {
    let files = review["files"].as_array().unwrap();
    files.iter().flat_map(|file| file["hunks"].as_array().unwrap().clone()).collect()
}

/// Each hunk's changed lines, or its note.
fn changes(world: &World, options: &str) -> Vec<String> {
    let shown = |hunk: &Value| {
        let line = |line: &Value| match line["kind"].as_str().unwrap() {
            "added" => Some(format!("+{}", line["text"].as_str().unwrap())),
            "removed" => Some(format!("-{}", line["text"].as_str().unwrap())),
            _ => None,
        };
        let lines: Vec<_> = hunk["lines"].as_array().unwrap().iter().filter_map(line).collect();
        hunk["note"].as_str().map_or(lines.join(" "), String::from)
    };
    hunks(&world.json(format!("review {options}").trim_end())).iter().map(shown).collect()
}

fn ids(world: &World, options: &str) -> Vec<String> {
    column(&hunks(&world.json(format!("review {options}").trim_end())).into(), "id")
}

fn numbers(replaced: &[(usize, &str)]) -> String {
    let line =
        |n: usize| replaced.iter().find(|it| it.0 == n).map_or(n.to_string(), |it| it.1.into());
    (1..=30).map(|n| line(n) + "\n").collect()
}

#[test]
fn each_hunk_has_its_prompt_and_goes_back_alone_without_the_persons_line() {
    let world = World::with("seq 30 > a");
    world.event("UserPromptSubmit", json!({"prompt": "Spell out two"}));
    let first = world.edit("a", &numbers(&[(2, "two")]));
    world.write("a", &numbers(&[(2, "two"), (15, "mine")]));
    world.event("UserPromptSubmit", json!({"prompt": "Now the end"}));
    let second = world.edit("a", &numbers(&[(2, "two"), (15, "mine"), (29, "last")]));

    let found = hunks(&world.json("review"));
    assert_eq!(changes(&world, ""), ["-2 +two", "-29 +last"]);
    assert_eq!(column(&found.clone().into(), "prompt"), ["Spell out two", "Now the end"]);
    assert_eq!([&found[0]["event_id"], &found[1]["event_id"]], [first, second]);
    assert_eq!(changes(&world, "--turn"), ["-29 +last"]);
    world.glassbox("review").ok().says("Spell out two").says("+two");

    let [two, last] = ids(&world, "").try_into().unwrap();
    world.sh("sed -i 1i0 a");
    world.glassbox(&format!("undo --hunk {two} -y")).ok();
    assert_eq!(world.read("a"), format!("0\n{}", numbers(&[(15, "mine"), (29, "last")])));
    world.glassbox(&format!("undo --hunk {two} -y")).exits(1).says("no hunk");
    world.glassbox("redo -y").ok();
    world.glassbox(&format!("undo --hunk {last} --hunk {two} -y")).ok();
    assert_eq!(world.read("a"), format!("0\n{}", numbers(&[(15, "mine")])));
    assert!(world.show(first)["rolled_back_by"].is_u64() && changes(&world, "").is_empty());
}

#[test]
fn an_id_from_any_selection_needs_none_and_lines_can_be_named() {
    let world = World::with("printf 'a\\r\\nb\\r\\nc' > f");
    world.agent_with(SESSION, "printf 'A\\r\\nB\\r\\nc' > f");
    world.agent("printf 'A\\r\\nBB\\r\\nc\\r\\nd' > f");
    assert_eq!(changes(&world, "--since 1"), ["-a -b -c +A +BB +c +d"]);
    let id = &ids(&world, "--since 1")[0];
    world.glassbox(&format!("undo --hunk {id}:8 -y")).exits(1).says("no changed line 8");
    world.glassbox(&format!("undo --hunk {id}:0 -y")).exits(2);
    world.glassbox(&format!("undo --hunk {id}:2,5 -y")).ok();
    assert_eq!(world.read("f"), "A\r\nb\r\nc\r\nd");
    assert_eq!(changes(&world, "--since 1"), ["-a +A", "-c +c +d"]);
    assert_eq!(world.show(1)["undone_paths"], json!([{"path": "f", "by": 3}]));
}

#[test]
fn what_is_kept_is_left_out_until_it_changes_again() {
    let world = World::with("seq 30 > a");
    world.agent_with(SESSION, "sed -i 's/^2$/two/; s/^29$/last/' a; printf '\\0' > blob");
    world.glassbox(&format!("review --keep {}", ids(&world, "")[0])).ok();
    assert_eq!(changes(&world, ""), ["-29 +last", "created a file of 1 B"]);
    world.glassbox("review --keep-all").ok();
    world.glassbox("review").ok().says("No captured change is left").says("3 hunks");

    world.agent_with(SESSION, "sed -i s/two/2/ a; printf '\\0\\0' > blob");
    assert_eq!(changes(&world, ""), ["-two +2", "a file of 1 B became a file of 2 B"]);
    assert_eq!(changes(&world, "--all"), ["-29 +last", "created a file of 2 B"]);
    world.glassbox(&format!("undo -y --hunk {}", ids(&world, "").join(" --hunk "))).ok();
    assert_eq!(
        [world.read("a"), world.read("blob")],
        [numbers(&[(2, "two"), (29, "last")]), "\0".into()]
    );
}

#[test]
fn the_change_is_net_and_all_of_it_can_go_back() {
    let world = World::with(
        "git init -q; mkdir -p old/deep; echo x > old/deep/x; echo s > s; echo same > same; echo out > .gitignore",
    );
    let before = world.sh("find . -path ./.git -prune -o -printf '%p %m %l\\n' | sort; cat s same");
    world.agent_with(
        SESSION,
        "echo t > tmp; echo other > same; rm -r old; chmod +x s; echo 1 > out",
    );
    world.agent_with(
        SESSION,
        "rm tmp; echo same > same; mkdir -p new/a empty; : > new/a/n; ln -s s link",
    );
    world.agent_with(SESSION, "git add -A; git commit -qm 'Add things'");

    let review = world.json("review");
    assert_eq!(
        column(&review["files"], "path"),
        ["empty", "link", "new/a/n", "old/deep/x", "s", "out"]
    );
    assert_eq!(
        column(&review["summary"]["files"], "path"),
        ["empty", "link", "new/a/n", "old/deep/x", "out", "s"]
    );
    assert_eq!(column(&review["summary"]["commits"], "message"), ["commit (initial): Add things"]);
    assert_eq!(review["summary"]["risks"][0]["id"], 1);
    world.glassbox(&format!("undo -y --hunk {}", ids(&world, "").join(" --hunk "))).ok();
    assert_eq!(
        world.sh("find . -path ./.git -prune -o -printf '%p %m %l\\n' | sort; cat s same"),
        before
    );
    assert_eq!(world.sh("git log --format=%s"), "Add things\n");
}

#[test]
fn a_hunk_that_the_person_has_edited_is_a_conflict_and_their_line_outlasts_force() {
    let world = World::with("printf 'a\\nz\\n' > f");
    world.agent_with(SESSION, "printf 'b\\nc\\nz\\n' > f");
    world.write("f", "b\nmine\nz\n");
    let undo = format!("undo -y --hunk {}", ids(&world, "")[0]);
    world.glassbox(&undo).exits(1).says("at line 2, by you");
    assert_eq!(world.read("f"), "b\nmine\nz\n");
    world.glassbox(&format!("{undo} --force")).ok();
    assert_eq!(world.read("f"), "a\nmine\nz\n");
}

#[test]
fn secrets_are_redacted_from_lines_and_restored_exactly() {
    let body = "MIIEowIBAAKCAQEA\n".repeat(12);
    let key =
        format!("-----BEGIN RSA PRIVATE KEY-----\n{body}-----END RSA PRIVATE KEY-----\nend\n");
    let world = World::new();
    world.write("notes", &key);
    world.agent_with(SESSION, "sed -i '7d; s/^end/END/' notes");
    let shown = world.glassbox("review").ok().says("+END").stdout;
    assert!(!shown.contains("MIIE"), "{shown}");
    world.glassbox(&format!("undo -y --hunk {}", ids(&world, "").join(" --hunk "))).ok();
    assert_eq!(world.read("notes"), key);

    world.agent_with(SESSION, "rm notes");
    world.glassbox(&format!("review --keep {}:1", ids(&world, "")[0])).ok();
    assert!(!world.glassbox("review").ok().says("-end").stdout.contains("MIIE"));
}

#[test]
fn log_finds_a_files_steps_and_any_word_of_a_command() {
    let world = World::with("echo 1 > six.py");
    world.agent("echo 2 > six.py");
    world.agent("for n in $(seq 20); do echo > file$n; done; echo > \"z$(echo Über)-$((6*7))\"");
    world.agent("echo first\nrm -rf file1 six.py");
    let other = world.beside("other");
    std::fs::create_dir(&other).unwrap();
    world.run(&["--workspace", other.to_str().unwrap(), "exec", "--no-sandbox", "--", "true"]).ok();
    let found = |options: &[&str]| {
        let page = world.run(&[&["log", "--json"], options].concat()).ok().json();
        page["events"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["id"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(found(&["--", "six.py"]), [3, 1]);
    assert_eq!(found(&["--workspace", other.to_str().unwrap()]), [4]);
    for (words, id) in [("züber-42", 2), ("SIX first", 3), ("#1", 1), ("\"rm -rf\"", 3)] {
        assert_eq!(found(&["--search", words]), [id], "{words}");
    }
    assert!(found(&["--search", "\"six first\""]).is_empty());
    world.glassbox("log").ok().says("… rm -rf file1");
    world.glassbox("log file2").exits(1).says("not a ledger").says("log -- file2");
    world.glassbox("log six.py").exits(1).says("log -- six.py");
}

#[test]
fn diff_stat_counts_as_git_does() {
    let world = World::with("git init -q; seq 9 > a; echo b > b; git add -A");
    world.agent("sed -i '2d; s/5/five/' a; rm b");
    let by_git = world.sh("git diff --stat");
    assert_eq!(world.glassbox("diff --stat").ok().stdout, by_git);
    assert_eq!(
        world.json("diff --stat")["files"][0],
        json!({"path": "a", "lines_added": 1, "lines_removed": 2})
    );
}

#[test]
fn run_ends_with_what_changed_and_is_silent_if_nothing_did() {
    let world = World::with("echo a > a");
    let ended = world.run(&["run", "--", "sh", "-c", "echo b > b; echo A > a"]).ok();
    let lines: Vec<_> = ended.stderr.lines().collect();
    assert_eq!(lines[lines.len() - 2], "glassbox: 1 file created, 1 modified");
    assert!(lines[lines.len() - 1].contains("`glassbox review`"));
    assert!(!world.run(&["run", "--", "true"]).ok().stderr.contains("review"));
}

#[test]
fn a_session_in_two_projects_names_the_other_and_a_pruned_step_leaves_the_rest() {
    let world = World::new();
    world.agent_with(SESSION, "echo a > a");
    world.agent_with(SESSION, "echo b > b");
    let other = world.beside("other");
    std::fs::create_dir(&other).unwrap();
    let touch = other.join("c");
    let step =
        ["exec", "--no-sandbox", "--session", "work", "--", "touch", touch.to_str().unwrap()];
    world.run(&[&["--workspace", other.to_str().unwrap()], &step[..]].concat()).ok();
    world.glassbox("prune --keep-last 2").ok();

    world.glassbox("undo --session work -y").exits(1).says("pruned").says("--skip-conflicts");
    world.glassbox("undo --session work -y --skip-conflicts").ok().says("leaves out 1 step in");
    assert!(world.has("a") && !world.has("b") && touch.exists());
}

#[test]
fn what_a_partial_undo_brings_back_is_still_the_agents() {
    let world = World::with("echo 1 > f");
    world.agent_with(SESSION, "echo planted >> f; echo run > run.sh");
    let second = world.agent_with(SESSION, "sed -i /planted/d f; rm run.sh; echo o > o");
    world.glassbox(&format!("undo {second} -y -- f run.sh")).ok();
    world.sh("sed -i 1imine f");
    assert_eq!(changes(&world, ""), ["+planted", "+o", "+run"]);
}

#[test]
fn a_file_that_the_person_has_made_again_or_replaced_is_not_taken_for_the_agents() {
    let world = World::with("echo old > c.json; printf 'A\\0' > blob; echo s > s; chmod 600 s");
    world.agent_with(SESSION, "rm c.json; printf 'B\\0' > blob; chmod 777 s");
    world.sh("echo mine > c.json; printf 'mine\\0' > blob");
    world.agent_with(SESSION, "printf 'A\\0' > blob; rm s");
    let [blob, json, s] = ids(&world, "").try_into().unwrap();

    world.glassbox(&format!("undo -y --hunk {json}")).exits(1);
    world.glassbox(&format!("undo -y --hunk {blob} --hunk {s}")).ok();
    assert_eq!([world.read("c.json"), world.read("blob")], ["mine\n", "mine\0"]);
    assert_eq!(world.mode("s"), 0o600);
}

#[test]
fn what_git_would_run_and_a_change_of_line_endings_are_shown() {
    let world = World::with("git init -q; echo a > a");
    let script = "echo '[core]' > .git/config.worktree; echo '* x' > .git/info/attributes; printf 'a\\r\\n' > a";
    world.exec(&["--no-sandbox"], script).ok();
    assert_eq!(
        column(&world.json("review")["files"], "path"),
        [".git/config.worktree", ".git/info/attributes", "a"]
    );
    world.glassbox("review").ok().says("-a  (LF)").says("+a  (CRLF)");
}

#[test]
fn taking_back_the_redo_of_a_partial_undo_leaves_the_rest_in_the_review() {
    let world = World::with("seq 30 > a");
    world.agent_with(SESSION, "sed -i 's/^2$/two/; s/^29$/last/' a");
    world.glassbox(&format!("undo -y --hunk {}", ids(&world, "")[0])).ok();
    for _ in 0..2 {
        world.glassbox("redo -y").ok();
        assert_eq!(changes(&world, "").len(), 2);
        world.glassbox(&format!("undo -y {}", world.newest_id())).ok();
        assert_eq!(changes(&world, ""), ["-29 +last"]);
    }
}

#[test]
fn undoing_only_the_new_name_of_a_renamed_file_is_warned_of() {
    let world = World::with("seq 500 > a");
    world.agent_with(SESSION, "mv a b; echo more >> b");
    let [old, new] = ids(&world, "").try_into().unwrap();
    world.glassbox(&format!("undo --dry-run --hunk {new}")).ok().says("neither will be there");
    assert!(
        !world
            .glassbox(&format!("undo -y --hunk {new} --hunk {old}"))
            .ok()
            .stderr
            .contains("neither")
    );
}

#[test]
fn commands_that_only_name_an_env_file_share_a_line_after_other_risks() {
    let world = World::with("echo A=1 > .env; mkdir old");
    for script in ["rm -rf old", "cat .env > a", "cat .env > b", "cat .env > c"] {
        world.agent_with(SESSION, script);
    }
    let review = world.glassbox("review").ok().stdout;
    let risks: Vec<_> = review.lines().filter(|line| line.starts_with("high risk")).collect();
    let [first, second] = risks[..] else { panic!("{review}") };
    assert!(first.contains("rm -rf old") && second.contains("as do #3 #2"), "{review}");
}

#[test]
fn commits_that_start_from_the_same_place_are_all_told() {
    let world = World::new();
    world.agent(
        "git init -q; commit() { git commit -q --allow-empty -m $1; }
        commit one; git checkout -q --orphan pages; commit two
        commit three; git update-ref HEAD HEAD~; commit four",
    );
    assert_eq!(
        column(&world.json("review")["summary"]["commits"], "message")[1..],
        ["commit (initial): one", "commit (initial): two", "commit: three", "commit: four"]
    );
}

#[test]
fn the_rest_of_a_step_goes_back_after_one_of_its_lines() {
    let world = World::with("seq 30 > a");
    world.agent("sed -i s/^5$/five/ a");
    world.glassbox(&format!("undo -y --hunk {}:2", ids(&world, "")[0])).ok();
    assert!(!world.read("a").contains("five") && !world.read("a").contains("\n5\n"));
    world.sh("sed -i s/^20$/mine/ a");
    world.glassbox("undo -y").ok();
    assert_eq!(world.read("a"), numbers(&[(20, "mine")]));
}

#[test]
fn a_file_that_the_person_has_moved_is_named() {
    let world = World::with("echo /out > .gitignore");
    world.agent("mkdir new; echo a | tee new/a new/b out undone");
    world.glassbox("undo -y -- undone").ok();
    world.sh("mv new moved; rm out");
    assert_eq!(world.json("review")["gone"], json!(["new/a", "new/b"]));
    world.glassbox("review").ok().says("new/a and 1 more");
}

#[test]
fn an_undone_hunk_stays_so_when_the_rest_of_its_session_is_undone() {
    for undone in [0, 1] {
        let world = World::with("seq 30 > a");
        for script in
            ["sed -i 's/^5$/five/; s/^20$/twenty/' a", "echo debug >> a", "sed -i /debug/d a"]
        {
            world.exec(SESSION, script).ok();
        }
        world.glassbox(&format!("undo -y --hunk {}", ids(&world, "")[undone])).ok();
        world.glassbox("undo -y --session").ok();
        assert_eq!(world.read("a"), numbers(&[]));
    }
}

#[test]
fn a_file_whose_lines_a_formatter_has_rewritten_is_named() {
    let world = World::with("seq 30 | tee a b > c");
    world.agent("echo 'x = 1' | tee -a a b >> c; sed -i s/^2$/two/ b");
    world.sh("sed -i 's/x = 1/x = 1;/' a b; sed -i '/x = 1/d; s/^9$/mine/' c");
    assert_eq!(world.json("review")["rewritten"], json!(["a", "b"]));
    assert_eq!(changes(&world, ""), ["-2 +two"]);
}

#[test]
fn a_hunk_goes_back_in_its_place_after_the_line_endings_were_converted() {
    let world = World::with("seq 30 > a");
    world.agent("sed -i s/^25$/agent/ a");
    world.sh("sed -i 's/$/\\r/' a");
    world.glassbox(&format!("undo -y --hunk {}", ids(&world, "")[0])).ok();
    assert_eq!(world.read("a"), numbers(&[]).replace('\n', "\r\n"));
}

#[test]
fn a_last_line_with_no_ending_is_brought_back_once() {
    let world = World::with("printf 'a\\nb' > f");
    world.agent("printf 'a\\nB' > f");
    world.glassbox(&format!("undo -y --hunk {}:1", ids(&world, "")[0])).ok();
    assert_eq!((&*world.read("f"), changes(&world, "")), ("a\nb\nB", vec!["+B".to_owned()]));
}

#[test]
fn line_endings_that_a_step_converted_and_the_person_put_back_are_in_no_hunk() {
    for (own, other) in [("\r\n", "\\n"), ("\n", "\\r\\n")] {
        let world = World::new();
        world.write("f", &["a", "b", "c", ""].join(own));
        world.agent(&format!("printf '%s{other}' a B c > f"));
        world.write("f", &["a", "B", "c", ""].join(own));
        assert_eq!(changes(&world, "").concat().replace('\r', ""), "-b");
    }
}
