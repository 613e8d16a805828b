use crate::program::{Sandbox, repository};

#[test]
fn a_wrong_bind_name_fails_the_migration_and_says_why() {
    let migration = std::fs::read_to_string(repository().join("scenarios/migration.yaml")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("scenarios/migration.yaml", migration.replace("BindName: nomad-tasks-", "BindName: tasks-"));
    sandbox.run(&["run", "migration", "--seed", "7"]).assert(
        1,
        &[
            "--> scenarios/migration.yaml:",
            "| - expect_token:",
            "403 Permission denied",
            "tasks-shop",
            "replay:   understudy run migration --seed 7 --runtime process",
        ],
    );
    sandbox.assert_nothing_is_left();
}
