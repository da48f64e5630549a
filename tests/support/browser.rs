//! Headless Chromium, through W3C WebDriver.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Api, wait_until};

pub struct Browser {
    session: Api,
    driver: Child,
    _output: BufReader<ChildStdout>,
}

impl Browser {
    pub fn start() -> Self {
        let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = driver.expect("chromedriver is installed, as by .ci/run");
        let mut output = BufReader::new(driver.stdout.take().unwrap());
        let banner = (&mut output).lines().map(Result::unwrap).find(|line| line.contains("successfully")).unwrap();
        let url = format!("http://127.0.0.1:{}", banner.trim_end_matches('.').rsplit(' ').next().unwrap());
        // Chromium's sandbox does not start under root.
        let sandbox = nix::unistd::geteuid().is_root().then_some("--no-sandbox");
        let flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-proxy-server"];
        let flags = Vec::from_iter(flags.into_iter().chain(["--disable-dev-shm-usage"]).chain(sandbox));
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "timeouts": {"implicit": 30_000}});
        let made = Api::new(&url, "").post("/session", &json!({"capabilities": {"alwaysMatch": wanted}})).expect(200);
        let session = Api::new(&format!("{url}/session/{}", made["value"]["sessionId"].as_str().unwrap()), "");
        Self { session, driver, _output: output }
    }

    #[track_caller]
    fn command(&self, path: &str, body: Value) -> Value {
        self.session.post(path, &body).expect(200)["value"].take()
    }

    #[track_caller]
    fn element(&self, xpath: &str) -> String {
        let found = self.command("/element", json!({"using": "xpath", "value": xpath}));
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    pub fn open(&self, url: &str) {
        self.command("/url", json!({"url": url}));
    }

    pub fn resize(&self, width: u32, height: u32) {
        self.command("/window/rect", json!({"width": width, "height": height}));
    }

    /// Types in a field. For a file field, the text is paths, one on each line.
    #[track_caller]
    pub fn fill(&self, name: &str, text: &str) {
        self.command(&(self.element(&format!("//*[@name='{name}']")) + "/value"), json!({"text": text}));
    }

    #[track_caller]
    pub fn click(&self, words: &str) {
        let xpath = format!("(//a | //button | //option)[normalize-space()='{words}']");
        self.command(&(self.element(&xpath) + "/click"), json!({}));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.command("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Waits until the page or its frame shows these words, and gives all that they show.
    pub fn shows(&self, words: &str) -> String {
        let script = "return [document, document.querySelector('iframe')?.contentDocument].map(it => it?.body?.innerText).join()";
        let mut shown = String::new();
        wait_until(&format!("the page showed '{words}'"), || {
            // A page that is reloading refuses a script.
            let reply = self.session.post("/execute/sync", &json!({"script": script, "args": []}));
            shown = reply.body["value"].as_str().unwrap_or_default().to_owned();
            shown.contains(words)
        });
        shown
    }

    pub fn screenshot(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(self.session.get("/screenshot").expect(200)["value"].as_str().unwrap()).unwrap()
    }

    /// How many sheets of this size, in centimetres, the page prints on.
    pub fn sheets(&self, width: f64, height: f64) -> usize {
        let pdf = self.command("/print", json!({"page": {"width": width, "height": height}}));
        let pdf = BASE64_STANDARD.decode(pdf.as_str().unwrap()).unwrap();
        String::from_utf8_lossy(&pdf).matches("/MediaBox").count()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.session.delete("");
        self.driver.kill().ok();
        self.driver.wait().ok();
    }
}
