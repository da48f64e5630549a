use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::{Api, BINARY, SYNTHETIC, run, text};

pub const ADMIN_KEY: &str = "an-admin-key-for-the-tests";

/// A running `serve` or `service`, stopped when dropped.
pub struct Process {
    child: Child,
    pub url: String,
    /// What it prints after its first line.
    pub output: BufReader<ChildStdout>,
}

impl Process {
    /// The command, with none of the caller's own settings.
    pub fn command(binary: &str, arguments: &[&str], data_dir: &Path, address: &str) -> Command {
        let mut command = Command::new(binary);
        command.args(arguments).arg("--data-dir").arg(data_dir).args(["--listen", address]);
        command.env_remove("DATABASE_URL").env("IMMUNOFUSE_ADMIN_KEY", ADMIN_KEY).env("RUST_LOG", "error");
        command.env("IMMUNOFUSE_MIN_FREE_MIB", "1").env("no_proxy", "*");
        command
    }

    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, mut line) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        output.read_line(&mut line).unwrap();
        let url =
            line.split([' ', ',', '\n']).find(|word| word.contains("://")).expect("it starts and prints its address");
        Self { child, url: url.to_owned(), output }
    }

    pub fn id(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id()), signal).unwrap();
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.signal(Signal::SIGCONT);
            self.stop(Signal::SIGTERM);
        }
    }
}

/// `serve` with a private Postgres in a new folder.
pub struct Server {
    pub api: Api,
    pub process: Process,
    pub data: TempDir,
}

impl Server {
    pub fn start() -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), |_| {})
    }

    pub fn start_in(data: TempDir, adjust: impl FnOnce(&mut Command)) -> Self {
        let mut command = Process::command(BINARY, &["serve"], data.path(), "127.0.0.1:0");
        adjust(&mut command);
        let process = Process::start(&mut command);
        Self { api: Api::new(&process.url, ADMIN_KEY), process, data }
    }

    pub fn database_url(&self) -> String {
        format!("postgres:///postgres?user=immunofuse&port=5432&host={}/postgres/cluster", text(self.data.path()))
    }

    /// The first column, which is text.
    pub fn try_sql(&self, sql: &str) -> sqlx::Result<Vec<String>> {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut connection = <sqlx::PgConnection as sqlx::Connection>::connect(&self.database_url()).await?;
            sqlx::query_scalar(sqlx::AssertSqlSafe(sql)).fetch_all(&mut connection).await
        })
    }

    pub fn sql(&self, sql: &str) -> Vec<String> {
        self.try_sql(sql).unwrap()
    }

    /// Every row of every table, after its table's name.
    pub fn dump(&self) -> Vec<String> {
        let tables = self.sql(
            "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname IN ('public', 'graphile_worker')",
        );
        let each = Vec::from_iter(
            tables.iter().map(|table| format!("SELECT '{table} ' || whole::text FROM {table} AS whole")),
        );
        self.sql(&format!("{} ORDER BY 1", each.join(" UNION ALL ")))
    }
}

/// Each service as its own process, offering the model `synthetic`.
pub struct SixProcesses {
    pub api: Api,
    pub processes: BTreeMap<&'static str, Process>,
    pub data: TempDir,
    settings: Vec<(String, String)>,
}

impl SixProcesses {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    pub fn start_with(settings: &[(&str, &str)]) -> Self {
        let settings = settings.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let data = tempfile::tempdir().unwrap();
        run(&[
            "models",
            "add",
            &text(SYNTHETIC.join("model")),
            "--name",
            "synthetic",
            "--data-dir",
            &text(data.path()),
        ]);
        let mut system = Self { api: Api::new("", ADMIN_KEY), processes: BTreeMap::new(), data, settings };
        for name in ["radiology", "pathology", "genomics", "lab-series", "fusion", "gateway"] {
            system.launch(name);
        }
        system
    }

    /// Starts a service, at its old address if it has run before.
    pub fn launch(&mut self, name: &'static str) {
        let address = self.processes.get(name).map_or("127.0.0.1:0", |old| old.url.trim_start_matches("http://"));
        let mut command = Process::command(BINARY, &["service", name], self.data.path(), address);
        for (other, process) in &self.processes {
            command.env(format!("IMMUNOFUSE_{}_URL", other.to_uppercase().replace('-', "_")), &process.url);
        }
        let process = Process::start(command.envs(self.settings.clone()));
        if name == "gateway" {
            self.api = Api::new(&process.url, ADMIN_KEY);
        }
        self.processes.insert(name, process);
    }

    pub fn stop(&mut self, name: &str, signal: Signal) -> ExitStatus {
        self.processes.get_mut(name).unwrap().stop(signal)
    }
}
