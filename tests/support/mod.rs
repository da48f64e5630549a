mod api;
mod browser;
mod hospital;
mod mock;
mod system;
mod tiles;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use api::{Api, Reply};
pub use browser::Browser;
pub use hospital::{MRN, SIDE, albumin, bundle, oru, patient_case, slice, stow};
pub use mock::{Call, Mock};
pub use system::{ADMIN_KEY, Process, Server, SixProcesses};
pub use tiles::{ENCODER, H_AND_E, tiny_encoder};

pub const BINARY: &str = env!("CARGO_BIN_EXE_immunofuse");

pub type Row = BTreeMap<String, String>;

pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn example(name: &str) -> String {
    repository(&format!("examples/patient/SYN-0001/{name}"))
}

pub fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

pub fn save(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> String {
    std::fs::write(folder.join(name), contents).unwrap();
    text(folder.join(name))
}

/// Standard output of a command that must succeed.
pub fn run(arguments: &[&str]) -> String {
    let output = Command::new(BINARY).args(arguments).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Standard error of a command that must refuse, and not by panicking.
pub fn refusal(arguments: &[&str]) -> String {
    let output = Command::new(BINARY).args(arguments).output().unwrap();
    assert!(matches!(output.status.code(), Some(1 | 2)), "{arguments:?}: {:?}", output.status);
    String::from_utf8(output.stderr).unwrap()
}

pub fn run_json(arguments: &[&str]) -> serde_json::Value {
    serde_json::from_str(&run(&[arguments, &["--format", "json"]].concat())).unwrap()
}

pub fn rows(table: &str) -> Vec<Row> {
    let separator = if table.lines().next().unwrap().contains('\t') { b'\t' } else { b',' };
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .from_reader(table.as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

pub fn read_rows(path: &str) -> Vec<Row> {
    rows(&std::fs::read_to_string(path).unwrap())
}

/// None of whose cells needs quotes.
pub fn save_rows(folder: &Path, name: &str, table: &[Row]) -> String {
    let header = Vec::from_iter(table[0].keys().cloned());
    let lines = [header].into_iter().chain(table.iter().map(|row| Vec::from_iter(row.values().cloned())));
    save(folder, name, Vec::from_iter(lines.map(|cells| cells.join(","))).join("\n"))
}

/// A cohort, with each row's cells changed and the paths in one column made absolute.
pub fn edited_cohort(from: &Path, column: &str, folder: &Path, mut edit: impl FnMut(usize, &mut Row)) -> String {
    let mut table = read_rows(&text(from.join("cohort.csv")));
    for (place, row) in table.iter_mut().enumerate() {
        row.insert(column.into(), text(from.join(&row[column])));
        edit(place, row);
    }
    save_rows(folder, "cohort.csv", &table)
}

pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap_or_else(|_| panic!("{column} is '{}'", row[column]))
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "a minute passed before {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Every file under a folder.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// A folder that is made once per build, and shared by runners that give each test a process.
fn shared_folder(name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let lock = std::fs::File::create(folder.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let written = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    if written(&folder.join("model/manifest.json")) < written(Path::new(BINARY)) {
        std::fs::remove_dir_all(&folder).ok();
        make(&folder);
    }
    folder
}

/// A folder with the synthetic `cohort.csv`, and in `model` a DyAM trained on all its modalities.
pub static SYNTHETIC: LazyLock<PathBuf> = LazyLock::new(|| {
    shared_folder("synthetic", |folder| {
        let (cohort, model) = (run(&["synthesize", &text(folder), "--patients", "120"]), text(folder.join("model")));
        run(&["train", cohort.trim(), "--method", "dyam", "--outcome", "response", "--repeats", "3", "--out", &model]);
    })
});

pub const QUICK_DEEP_CT: [&str; 3] = ["--method=deep-ct", "--ct-epochs=2", "--curves=pfs"];

/// A folder with a synthetic cohort of chests, in `model` a briefly trained Deep-CT, and its reports.
pub static CHESTS: LazyLock<PathBuf> = LazyLock::new(|| {
    shared_folder("chests", |folder| {
        let (here, model) = (&text(folder), text(folder.join("model")));
        let cohort = run(&["synthesize", here, "--chest", "--patients=80"]);
        run(&[&["train", cohort.trim(), "--out", &model, "--report", here, "--cache", here][..], &QUICK_DEEP_CT]
            .concat());
    })
});
