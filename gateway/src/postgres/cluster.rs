//! A private, durable Postgres that lives and dies with this process. It listens only on a Unix socket, in a folder
//! that no other user can enter.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use immunofuse_runtime::create_private_folder;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{ConnectOptions, Connection};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::programs::Programs;

const USER: &str = "immunofuse";
const PORT: u16 = 5432;
const POLL: Duration = Duration::from_millis(20);
const SETTINGS: [&str; 6] = [
    "listen_addresses=",
    "fsync=on",
    "synchronous_commit=on",
    "full_page_writes=on",
    // Details and statements can quote a patient's data.
    "log_error_verbosity=terse",
    "log_min_error_statement=panic",
];

pub struct Cluster {
    pub options: PgConnectOptions,
    stopping: CancellationToken,
    supervisor: JoinHandle<()>,
}

struct Home {
    /// Ours alone. It holds the locks, the log and `cluster`.
    outer: PathBuf,
    /// `cluster`, which Postgres's user owns. It holds the socket and `data`.
    folder: File,
    programs: Programs,
    _only_server: File,
}

impl Home {
    async fn open(outer: &Path, named_bin: Option<&Path>) -> anyhow::Result<Self> {
        let inner = outer.join("cluster");
        create_private_folder(&inner).with_context(|| format!("{} cannot be made", inner.display()))?;
        let only_server = File::create(outer.join("server.lock"))?;
        ensure!(
            only_server.try_lock().is_ok(),
            "another server is using this data folder; stop it, or set DATABASE_URL to share a database"
        );
        let required = fs::read_to_string(inner.join("data/PG_VERSION")).ok().and_then(|text| text.trim().parse().ok());
        let programs = Programs::find(named_bin, required, outer).await?;
        if let Some(user) = &programs.user {
            give_to(&inner, user).context("the cluster cannot be given to its user")?;
        }
        Ok(Self { outer: outer.canonicalize()?, folder: File::open(inner)?, programs, _only_server: only_server })
    }

    /// On Linux, the folder by its open descriptor, which Postgres inherits. That reaches it through parents which its
    /// user may not enter, such as /root, and keeps the socket's path under the limit of 107 bytes.
    fn path(&self) -> PathBuf {
        if cfg!(target_os = "linux") {
            format!("/proc/self/fd/{}", self.folder.as_raw_fd()).into()
        } else {
            self.outer.join("cluster")
        }
    }

    /// Every process of the cluster inherits this lock, so holding it proves that the last run has wholly ended.
    async fn await_vacancy(&self) -> anyhow::Result<File> {
        let (lock, start) = (File::create(self.outer.join("processes.lock"))?, Instant::now());
        while lock.try_lock().is_err() {
            ensure!(
                start.elapsed().as_secs() < 60,
                "an earlier Postgres is still running in {}; stop it",
                self.outer.display()
            );
            tokio::time::sleep(POLL).await;
        }
        Ok(lock)
    }

    #[expect(unsafe_code, reason = "std has no safe way to pass a descriptor to a child")]
    fn command(&self, program: &str, lock: &File) -> anyhow::Result<Command> {
        let (mut command, log) = (self.programs.command(program), File::create(self.outer.join("postgres.log"))?);
        let inherited = [self.folder.as_raw_fd(), lock.as_raw_fd()];
        let prepare = move || {
            for descriptor in inherited {
                // SAFETY: the caller keeps both files open until the child has started.
                fcntl(unsafe { BorrowedFd::borrow_raw(descriptor) }, FcntlArg::F_SETFD(FdFlag::empty()))?;
            }
            // SIGINT is Postgres's fast shutdown, and it comes even if we are killed.
            #[cfg(target_os = "linux")]
            nix::sys::prctl::set_pdeathsig(Signal::SIGINT)?;
            Ok(())
        };
        // SAFETY: between fork and exec, `prepare` makes only system calls and allocates nothing.
        unsafe { command.pre_exec(prepare) };
        // In a group of its own, Ctrl-C does not stop it before our requests have drained.
        command.process_group(0).stdout(log.try_clone()?).stderr(log);
        Ok(command)
    }

    fn failure(&self, what: &str) -> anyhow::Error {
        let log = fs::read_to_string(self.outer.join("postgres.log")).unwrap_or_default();
        anyhow::anyhow!("{what}:\n{}", log.trim())
    }

    /// Under another name until it is complete, so that a crash cannot leave half a cluster.
    async fn initialise(&self, lock: &File) -> anyhow::Result<()> {
        let unfinished = self.path().join("unfinished");
        if unfinished.exists() {
            fs::remove_dir_all(&unfinished)?;
        }
        let mut initdb = self.command("initdb", lock)?;
        initdb.args([
            "--auth=trust",
            "--encoding=UTF8",
            "--locale=C",
            "--data-checksums",
            "--username",
            USER,
            "--pgdata",
        ]);
        if !initdb.arg(&unfinished).status().await?.success() {
            return Err(self.failure("Postgres could not make its cluster"));
        }
        fs::rename(unfinished, self.path().join("data"))?;
        Ok(self.folder.sync_all()?)
    }

    fn options(&self) -> PgConnectOptions {
        let options =
            PgConnectOptions::new_without_pgpass().socket(self.path()).port(PORT).ssl_mode(PgSslMode::Disable);
        options.username(USER).database("postgres")
    }

    async fn launch(&self) -> anyhow::Result<Child> {
        let (lock, data) = (self.await_vacancy().await?, self.path().join("data"));
        if !data.exists() {
            self.initialise(&lock).await?;
        }
        // After a crash these name a process id that is a zombie's or has been reused, and Postgres would not start.
        for stale in [data.join("postmaster.pid"), self.path().join(format!(".s.PGSQL.{PORT}.lock"))] {
            fs::remove_file(stale).ok();
        }
        let mut postgres = self.command("postgres", &lock)?;
        postgres
            .arg("-D")
            .arg(&data)
            .arg("-k")
            .arg(self.path())
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        let mut child = postgres.spawn()?;
        // There is no limit, because recovery after a crash takes as long as it takes.
        loop {
            if let Ok(connection) = self.options().connect().await {
                connection.close().await.ok();
                return Ok(child);
            }
            if child.try_wait()?.is_some() {
                bail!(self.failure("Postgres did not start"));
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn supervise(self, mut child: Child, stopping: CancellationToken) {
        while stopping.run_until_cancelled(child.wait()).await.is_some() {
            tracing::error!("Postgres stopped, and will be started again");
            tokio::time::sleep(Duration::from_secs(1)).await;
            match self.launch().await {
                Ok(relaunched) => child = relaunched,
                Err(error) => tracing::error!("{error:#}"),
            }
        }
        if let Some(id) = child.id() {
            kill(Pid::from_raw(id as i32), Signal::SIGINT).ok();
            child.wait().await.ok();
        }
    }
}

/// Also takes over a cluster that was restored from a copy or made by another user. Links are not followed.
fn give_to(path: &Path, user: &nix::unistd::User) -> std::io::Result<()> {
    use std::os::unix::fs::{MetadataExt, lchown};
    let metadata = path.symlink_metadata()?;
    if metadata.uid() == user.uid.as_raw() {
        return Ok(());
    }
    if metadata.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| give_to(&entry?.path(), user))?;
    }
    lchown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))
}

impl Cluster {
    pub async fn start(folder: &Path, named_bin: Option<&Path>) -> anyhow::Result<Self> {
        let home = Home::open(folder, named_bin).await?;
        let (child, options, stopping) = (home.launch().await?, home.options(), CancellationToken::new());
        Ok(Self { options, supervisor: tokio::spawn(home.supervise(child, stopping.clone())), stopping })
    }

    pub async fn stop(self) {
        self.stopping.cancel();
        self.supervisor.await.ok();
    }
}
