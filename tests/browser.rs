//! The `form` example, in headless Chromium.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

/// A process that ends with the test.
struct Running(Child);

impl Running {
    /// Starts `command`, and gives what follows `marker` in the first line of its output that has it.
    fn until(command: &mut Command, marker: &str) -> (Self, String) {
        let mut running = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(running.0.stdout.as_mut().unwrap()).lines();
        let rest = lines
            .find_map(|line| Some(line.ok()?.split_once(marker)?.1.to_owned()))
            .unwrap();
        (running, rest)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Records each look of the page until the stream has ended.
const WATCH: &str = r##"
    const [finish] = arguments, looks = [], $ = (selector) => document.querySelector(selector);
    $("#again").click();
    new MutationObserver(() => {
        looks.push({
            status: $("#status").textContent, title: $("#title").textContent, state: $("#title").dataset.state,
            component: $("#component").textContent, steps: $("#steps").textContent, rejected: $("#rejected").hidden ? "" : $("#rejected").textContent,
            scripts: document.scripts.length,
        });
        if ($("#status").dataset.state !== "writing") finish(looks);
    }).observe(document.body, { subtree: true, childList: true });
"##;

#[tokio::test]
#[ignore = "needs chromedriver, and `cargo build --example form`"]
async fn the_form_fills_in_before_the_stream_ends_and_markup_stays_text() {
    let example = concat!(env!("CARGO_TARGET_TMPDIR"), "/../debug/examples/form");
    let (_example, address) = Running::until(Command::new(example).arg("0"), "http://");
    let (_driver, port) = Running::until(
        Command::new("chromedriver").arg("--port=0"),
        "successfully on port ",
    );
    let sessions = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let post = async |url: &str, body: Value| {
        let reply = client
            .post(url)
            .body(body.to_string())
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap();
        serde_json::from_str::<Value>(&reply).unwrap()["value"].take()
    };

    let mut flags = vec![
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
    ];
    // Chromium will not start its sandbox as root.
    let is_root = Command::new("id")
        .arg("-u")
        .output()
        .is_ok_and(|id| id.stdout == b"0\n");
    flags.extend(is_root.then_some("--no-sandbox"));
    let started = post(
        &sessions,
        json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}),
    )
    .await;
    let session = format!(
        "{sessions}/{}",
        started["sessionId"]
            .as_str()
            .unwrap_or_else(|| panic!("{started}"))
    );
    post(
        &format!("{session}/url"),
        json!({"url": format!("http://{address}")}),
    )
    .await;
    let looks = post(
        &format!("{session}/execute/async"),
        json!({"script": WATCH, "args": []}),
    )
    .await;
    client.delete(&session).send().await.unwrap();

    let looks = looks.as_array().unwrap_or_else(|| panic!("{looks}"));
    let text = |look: &Value, key: &str| look[key].as_str().unwrap_or_default().to_owned();
    let growing = looks
        .iter()
        .filter(|look| look["status"] == "Writing" && look["state"] == "streaming");
    assert!(growing.count() > 1, "{looks:?}");
    let mending: Vec<_> = looks
        .iter()
        .skip_while(|look| look["status"] != "Mending")
        .collect();
    assert!(
        text(mending[0], "rejected").contains("component: missing")
            && mending[0]["component"] == ""
    );
    assert!(
        mending
            .iter()
            .all(|look| look["state"] == "done" && look["steps"] != ""),
        "{looks:?}"
    );
    let last = looks.last().unwrap();
    assert_eq!(
        [&last["status"], &last["component"]],
        ["Validated", "comments"]
    );
    assert!(
        text(last, "steps").contains("<script>alert(1)</script>")
            && looks.iter().all(|look| look["scripts"] == 1)
    );
}
