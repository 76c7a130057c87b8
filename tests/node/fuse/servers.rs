//! Real file servers for the shipped profiles to mount.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use podsmith_testbed::{Output, Process, Scratch, eventually, free_port};
use serde_json::{Value, json};

use crate::support::{self, NODE};

/// Serves a folder that holds `data_dir/hello`.
pub struct Server {
    _process: Process,
    folder: Scratch,
    pub port: u16,
}

impl Server {
    pub fn rclone(protocol: &str, flags: &[&str]) -> Self {
        Self::start(Scratch::create(), |address, folder| {
            let mut serve = rclone();
            serve
                .args(["serve", protocol, "--addr", address])
                .args(flags)
                .arg(folder.join("files"))
                .env("HOME", folder);
            serve
        })
    }

    /// Starts sshd, and returns it with the data of a Secret that logs in as `nobody`.
    pub fn openssh() -> (Self, Value) {
        let (folder, programs) = (Scratch::create(), support::images().join("sshd/usr/bin"));
        let libraries = ("LD_LIBRARY_PATH", support::images().join("sshd/lib"));
        for key in ["host", "user"] {
            let mut generate = Command::new(programs.join("ssh-keygen"));
            generate
                .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                .arg(folder.path().join(key))
                .envs([libraries.clone()]);
            Output::of(&mut generate, "").success();
        }
        let server = Self::start(folder, |address, folder| {
            let mut options = vec![format!("ListenAddress={address}"), "Subsystem=sftp internal-sftp".to_owned()];
            options.extend(["StrictModes=no", "PidFile=none", "PasswordAuthentication=no"].map(str::to_owned));
            // Only OpenSSH 9.8 and later has sshd-session and sshd-auth.
            let files = [
                ("HostKey", folder.join("host")),
                ("AuthorizedKeysFile", folder.join("user.pub")),
                ("SshdSessionPath", programs.join("sshd-session")),
                ("SshdAuthPath", programs.join("sshd-auth")),
            ];
            let present = files.iter().filter(|(_, file)| file.exists());
            options.extend(present.map(|(option, file)| format!("{option}={}", file.display())));
            // Unless it is root, sshd needs no account or folder of its own.
            let mut serve = Command::new("unshare");
            serve.args(["--map-user=nobody", "--map-group=nogroup"]).arg(programs.join("sshd")).envs([libraries]);
            serve.args(["-D", "-e", "-f", "/dev/null"]).args(options.iter().map(|option| format!("-o{option}")));
            serve
        });
        let read = |file| fs::read_to_string(server.folder.path().join(file)).expect("a key");
        let known_hosts = format!("[{}]:{} {}", NODE.host_ip(), server.port, read("host.pub"));
        let credentials = json!({"ssh-privatekey": read("user"), "known_hosts": known_hosts});
        (server, credentials)
    }

    fn start(folder: Scratch, command: impl FnOnce(&str, &Path) -> Command) -> Self {
        fs::create_dir_all(folder.path().join("files/reports")).expect("a folder");
        folder.write("files/reports/hello", "hello\n");
        let port = free_port();
        let address = format!("{}:{port}", NODE.host_ip());
        let process = Process::spawn(&mut command(&address, folder.path()), &folder.path().join("log"));
        eventually("the server listens", || TcpStream::connect(&address));
        Self { _process: process, folder, port }
    }

    pub fn url(&self) -> String {
        format!("http://{}:{}", NODE.host_ip(), self.port)
    }

    /// The URL of a proxy to this server that holds each HTTP PUT back for `delay`, and drops it if the client has
    /// disconnected by then.
    pub fn url_with_slow_uploads(&self, delay: Duration) -> String {
        let listener = TcpListener::bind((NODE.host_ip(), 0)).expect("a port");
        let (url, port) = (format!("http://{}", listener.local_addr().expect("an address")), self.port);
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                thread::spawn(move || proxy(client, TcpStream::connect((NODE.host_ip(), port))?, delay));
            }
        });
        url
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("files/reports")
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.data_dir().join(name)).expect("a report")
    }
}

fn proxy(mut client: TcpStream, mut server: TcpStream, put_delay: Duration) -> io::Result<()> {
    let (mut from_server, mut to_client) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut from_server, &mut to_client));
    let (mut buffer, mut held_back) = ([0; 8192], Vec::new());
    loop {
        match client.read(&mut buffer) {
            Ok(0) => return server.shutdown(Shutdown::Both),
            Ok(length) if buffer.starts_with(b"PUT ") || !held_back.is_empty() => {
                held_back.extend(&buffer[..length]);
                client.set_read_timeout(Some(put_delay))?;
            }
            Ok(length) => server.write_all(&buffer[..length])?,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                server.write_all(&std::mem::take(&mut held_back))?;
            }
            Err(error) => return Err(error),
        }
    }
}

pub fn rclone() -> Command {
    let mut command = Command::new(support::images().join("remote/usr/bin/rclone"));
    command.env_clear().arg("--config=");
    command
}
