//! Runs a test again in a process of its own, since environment variables are shared by all of a process's tests.

use std::ffi::OsStr;
use std::process::Command;

const MARK: &str = "RIGHTSHAPE_TEST_CHILD";
const CLEARED: [&str; 7] = ["OPENAI_", "ANTHROPIC_", "HF_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

/// The step that [`rerun`] gave this process, if it started it.
pub fn step() -> Option<String> {
    std::env::var(MARK).ok()
}

/// Runs the calling test in a new process, with `variables` and no keys, proxies or hub settings of this one.
pub fn rerun(step: &str, variables: &[(&str, &dyn AsRef<OsStr>)]) {
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    for (name, _) in std::env::vars_os() {
        if CLEARED.iter().any(|start| name.to_string_lossy().to_uppercase().starts_with(start)) {
            command.env_remove(name);
        }
    }
    let output = command.args(["--exact", &test]).env(MARK, step).envs(variables.iter().copied()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "step `{step}`:\n{report}{}", String::from_utf8_lossy(&output.stderr));
}
