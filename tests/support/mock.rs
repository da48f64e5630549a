//! Someone else's HTTP server, on loopback.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Call {
    pub path: String,
    /// By their lower-case names.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Mock {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Mock {
    /// `answer` is told how many calls came before, and gives the status, with any headers after it, and the body.
    pub fn start(answer: impl Fn(usize) -> (&'static str, String) + Send + 'static) -> Self {
        let (listener, calls) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<Call>>>::default());
        let mock = Self { url: format!("http://{}", listener.local_addr().unwrap()), calls: Arc::clone(&calls) };
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().map(BufReader::new) {
                let head =
                    Vec::from_iter(stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
                let headers = head.iter().filter_map(|line| line.split_once(": "));
                let headers: HashMap<_, _> =
                    headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
                let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
                let (Ok(()), Some(first)) = (stream.read_exact(&mut body), head.first()) else { continue };
                let mut calls = calls.lock().unwrap();
                let (status, text) = answer(calls.len());
                calls.push(Call { path: first.split(' ').nth(1).unwrap().to_owned(), headers, body });
                write!(
                    stream.get_mut(),
                    "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{text}",
                    text.len()
                )
                .ok();
            }
        });
        mock
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }
}
