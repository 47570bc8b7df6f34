//! After an undo, names, types, bytes, modes, link targets and link counts are as before the step.
//! After a redo, they are as after it.

use crate::world::{World, is_root, needs, needs_programs};

const REPOSITORY: &str = "git init -q; echo x > tracked; git add .; git commit -qm one";

fn round_trip(world: &World, step: &str) {
    let before = world.tree();
    world.agent(step);
    let after = world.tree();
    assert_ne!(before, after);
    world.glassbox("undo -y").ok();
    assert_eq!(world.tree(), before);
    world.glassbox("redo -y").ok();
    assert_eq!(world.tree(), after);
    world.glassbox("undo -y").ok();
    assert_eq!(world.tree(), before);
    assert_eq!(world.json("status")["displaced"], serde_json::json!([]));
}

macro_rules! cases {
    ($($name:ident: $setup:expr => $step:expr;)*) => {$(
        #[test]
        fn $name() {
            let world = World::ordinary();
            world.sh(&$setup.replace("REPOSITORY", REPOSITORY));
            round_trip(&world, $step);
        }
    )*};
}

cases! {
    edit_create_and_delete_in_one_step: "echo a > a; echo c > c" => "sed -i s/a/A/ a; cat > b <<END\nb\nEND\nrm c";
    a_binary_file: "head -c 5000 /dev/urandom > blob" => "head -c 99 /dev/urandom >> blob";
    a_file_of_50_mb: "head -c 50000000 /dev/urandom > large" => "rm large";
    a_file_of_60_mb: "head -c 60000000 /dev/urandom > large" => "echo x > large";
    an_ignored_env_file_deleted: "REPOSITORY; echo .env > .gitignore; echo KEY=1 > .env" => "rm .env";
    an_ignored_database_deleted: "REPOSITORY; echo '*.db' > .gitignore; printf 'SQLite format 3\\0rows' > a.db" => "rm a.db";
    an_ignored_file_that_nobody_touched: "REPOSITORY; echo mine > .gitignore; echo x > mine" => "echo y > tracked";
    gitignore_emptied: "REPOSITORY; echo mine > .gitignore; echo x > mine" => ": > .gitignore";
    an_edit_under_a_source_folder_named_target: "mkdir -p src/target; echo x > src/target/a.rs" => "echo y > src/target/a.rs";
    a_nested_repository_deleted: "REPOSITORY; mkdir nested; cd nested; REPOSITORY" => "rm -rf nested";
    a_nested_repository_without_commits: "REPOSITORY; git init -q nested; echo x > nested/a" => "rm nested/a tracked";
    the_git_folder_deleted: "REPOSITORY" => "rm -rf .git";
    chmod_alone: "echo x > script" => "chmod +x script";
    a_private_file_deleted: "echo x > key; chmod 600 key" => "rm key";
    a_private_folder_deleted: "mkdir -m 700 d; echo x > d/a" => "rm -r d";
    a_symlink_deleted: "ln -s nowhere link" => "rm link";
    a_symlink_retargeted: "touch a b; ln -s a link" => "ln -sf b link";
    an_empty_folder_deleted: "mkdir empty" => "rmdir empty";
    new_folders: "touch a" => "mkdir -p x/y/z; touch x/y/file";
    a_file_replaced_by_a_folder: "echo x > a" => "rm a; mkdir a; echo y > a/b";
    a_name_that_is_not_utf8: r"echo x > $(printf 'caf\351')" => "rm caf*";
    a_crlf_file_under_text_auto: r"REPOSITORY; echo '* text=auto' > .gitattributes; printf 'a\r\nb\r\n' > crlf" => "echo c > crlf";
    a_hard_link_deleted: "echo x > a; ln a b" => "rm b";

    a_script_a_key_a_link_and_a_folder_deleted: "touch s k; chmod 755 s; chmod 600 k; ln -s s l; mkdir d" => "rm -r s k l d";
    cjk_emoji_and_newline_names_with_mixed_endings:
        "REPOSITORY; git config core.autocrlf true; for n in 日本語 🎉 'two\nlines'; do printf 'a\\r\\nb\\n' > \"$n\"; done" => "for n in *; do echo x > \"$n\"; done";
    a_folder_replaced_by_a_link: "mkdir -p d/e; echo x > d/e/a" => "mv d other; ln -s other d";
    a_hard_link_added: "echo x > a" => "ln a b";
    every_name_of_an_inode_deleted: "echo x > a; mkdir d; ln a d/b" => "rm -r a d";
    an_inode_edited_through_one_name: "echo x > a; ln a b" => "echo y >> a";
    a_hard_link_broken_by_an_edit: "echo x > a; ln a b" => "sed -i s/x/y/ a";
    read_only_folders_deleted: "mkdir -p d/e; echo x > d/e/a; chmod -R a-w d" => "chmod -R u+w d; rm -r d";
    an_edit_inside_a_read_only_folder: "mkdir d; echo x > d/a; chmod 555 d" => "echo y > d/a";
    a_folders_mode: "mkdir d; touch d/a" => "chmod 500 d";
    two_files_swapped: "echo a > a; echo b > b" => "mv a t; mv b a; mv t b";
    a_new_repository: "touch a" => "git init -q; git add a; git commit -qm one";
    hundreds_of_files_deleted: "for d in $(seq 70); do mkdir $d; echo $d > $d/a; echo x$d > $d/b; done" => "rm -r ./*";
}

#[test]
fn acls_and_attributes() {
    if !needs_programs(&["setfacl", "setfattr"]) {
        return;
    }
    let world = World::ordinary();
    world.sh("mkdir d; echo x > d/a; setfattr -n user.note -v hi d d/a; setfacl -m u:0:rx d/a d; setfacl -dm u:0:r d; chmod u-w d/a d");
    round_trip(&world, "chmod u+w d; rm -rf d");
}

#[test]
fn other_users_files_keep_their_owner() {
    if needs(is_root(), "root") {
        round_trip(
            &World::with("mkdir d; echo x > d/a; ln -s a d/l; chown -hR 61002:61003 d"),
            "rm -r d",
        );
    }
}

#[test]
fn a_data_folder_on_another_filesystem() {
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    let mut world = World::with("mkdir d; echo x > d/a; echo y > b");
    world.set("GLASSBOX_DATA_DIR", elsewhere.path().join("data"));
    round_trip(&world, "rm -r d; echo z > b; touch c");
}

#[test]
fn setuid_and_setgid_never_come_back() {
    let world = World::with("touch tool; chmod 6755 tool");
    world.agent("rm tool");
    world.glassbox("undo -y").ok();
    assert_eq!(world.mode("tool"), 0o755);
}

#[test]
fn no_git_is_needed() {
    let mut world = World::with("echo x > a");
    world.set("PATH", "/nonexistent");
    world.run(&["exec", "--no-sandbox", "/bin/sh", "-c", "echo y > a"]).ok();
    world.glassbox("undo -y").ok();
    assert_eq!(world.read("a"), "x\n");
}
