//! One server process with a folder of its own.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Waits for its input to close, as it does however the owner ends, and then cleans up.
const JANITOR: &str = r#"
read _
if pid=$(cat "$1/pid"); then
    pkill -CONT -P "$pid"; kill -CONT "$pid"; kill -QUIT "$pid"
    for _ in $(seq 40); do ps -o stat= -p "$pid" | grep -qv Z || break; sleep 0.05; done
    pkill -KILL -P "$pid"; kill -KILL "-$pid"
fi
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
"#;

/// A process that can be killed, frozen and started again on the same files.
pub struct Server {
    folder: PathBuf,
    janitor: Child,
    command: Option<Command>,
    ready: Box<dyn Fn() -> bool + Send + Sync>,
    /// Given the folder, whether the server would come back from a kill. No kill or freeze comes before that.
    pub(crate) is_settled: fn(&Path) -> bool,
    child: Option<Child>,
}

impl Server {
    /// Makes the folder. Nothing runs until [`launch`](Self::launch).
    pub fn new(name: &str) -> Self {
        let folder = tempfile::Builder::new()
            .prefix(&format!("outbox-{name}-"))
            .tempdir()
            .unwrap()
            .keep();
        let mut janitor = Command::new("sh");
        janitor
            .args(["-c", JANITOR, "janitor"])
            .arg(&folder)
            .process_group(0);
        let janitor = janitor
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        if is_root() {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self {
            folder,
            janitor,
            command: None,
            ready: Box::new(|| true),
            is_settled: |_| true,
            child: None,
        }
    }

    /// The server's own folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A command that runs in the folder, as the folder's owner.
    pub fn unprivileged(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder).env("HOME", &self.folder);
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Starts `command`, and waits until it is `ready`.
    pub fn launch(
        &mut self,
        mut command: Command,
        ready: impl Fn() -> bool + Send + Sync + 'static,
    ) {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.folder.join("log"))
            .unwrap();
        command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        (self.command, self.ready) = (Some(command), Box::new(ready));
        self.start();
    }

    /// Starts the server again after it has ended.
    pub fn start(&mut self) {
        let deadline = Instant::now() + Duration::from_secs(120);
        let mut starts = 0;
        loop {
            // A server that has just been killed may still hold its port or its shared memory.
            if self
                .child
                .as_mut()
                .is_none_or(|child| child.try_wait().unwrap().is_some())
            {
                starts += 1;
                let child = self
                    .command
                    .as_mut()
                    .expect("launch the server first")
                    .spawn()
                    .unwrap();
                fs::write(self.folder.join("pid"), child.id().to_string()).unwrap();
                self.child = Some(child);
            }
            if (self.ready)() {
                return;
            }
            assert!(
                Instant::now() < deadline && starts < 50,
                "the server did not start:\n{}",
                self.log()
            );
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    /// Sends a signal such as `STOP` or `CONT` to the server and its children.
    pub fn signal(&self, name: &str) {
        let Some(child) = &self.child else { return };
        if matches!(name, "KILL" | "STOP") {
            wait_until("the server has settled", || (self.is_settled)(&self.folder));
        }
        let script = r#"kill -STOP "$2"; pkill "-$1" -P "$2"; kill "-$1" "-$2"; [ "$1" = STOP ] || kill -CONT "$2""#;
        Command::new("sh")
            .args(["-c", script, "signal", name, &child.id().to_string()])
            .output()
            .unwrap();
    }

    /// Ends the server and its children with SIGKILL.
    pub fn kill(&mut self) {
        self.signal("KILL");
        if let Some(mut child) = self.child.take() {
            child.wait().unwrap();
        }
        let _ = fs::remove_file(self.folder.join("pid"));
    }

    /// All that the server has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join("log")).unwrap_or_default()).into_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let end = log.ceil_char_boundary(log.len().saturating_sub(4000));
            eprintln!(
                "The log in {} ends with:\n{}",
                self.folder.display(),
                &log[end..]
            );
        }
        let _ = self.janitor.wait();
        if let Some(child) = &mut self.child {
            let _ = child.wait();
        }
    }
}

/// A free port below the range that outgoing connections use, so that it stays free across a restart.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let candidate =
        |_| 10_000 + (std::process::id() * 211 + NEXT.fetch_add(1, Ordering::Relaxed)) % 20_000;
    let mut ports = (0..20_000)
        .map(candidate)
        .filter_map(|port| u16::try_from(port).ok());
    ports
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("no free port")
}

/// Whether a loopback port takes connections.
pub fn is_listening(port: u16) -> bool {
    std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
}

/// Runs a command to its end, and gives what it printed. Panics if it fails.
pub fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Polls for something that another process will do. Panics after two minutes.
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !done() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub(crate) fn is_root() -> bool {
    tempfile::tempfile()
        .and_then(|file| file.metadata())
        .is_ok_and(|file| file.uid() == 0)
}
