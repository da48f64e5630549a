use std::io::{Read, Write};

use nix::sys::signal::Signal;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::*;

pub fn begin(api: &Api, case: &str, query: &str, length: u64) -> String {
    let reply = api.send("POST", &format!("{case}/uploads?{query}"), &[("Upload-Length", &length.to_string())], ());
    format!("/v1/uploads/{}", reply.expect(201)["id"].as_str().unwrap())
}

pub fn offset(api: &Api, upload: &str) -> u64 {
    api.send("HEAD", upload, &[], ()).headers["upload-offset"].to_str().unwrap().parse().unwrap()
}

pub fn append(api: &Api, upload: &str, offset: u64, body: impl ureq::AsSendBody) -> Reply {
    api.send(
        "PATCH",
        upload,
        &[("Upload-Offset", &offset.to_string()), ("Content-Type", "application/offset+octet-stream")],
        body,
    )
}

/// Promises `length` bytes and sends only `sent`. The connection is cut when it is dropped.
pub fn send_part(api: &Api, upload: &str, (offset, length): (u64, u64), mut sent: impl Read) -> std::net::TcpStream {
    let mut stream = std::net::TcpStream::connect(api.url.trim_start_matches("http://")).unwrap();
    let headers =
        format!("Content-Type: application/offset+octet-stream\r\nUpload-Offset: {offset}\r\nContent-Length: {length}");
    write!(stream, "PATCH {upload} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\n{headers}\r\n\r\n", api.key)
        .unwrap();
    std::io::copy(&mut sent, &mut stream).unwrap();
    stream
}

#[test]
fn an_upload_goes_on_after_a_cut_and_a_restart_and_is_checked() {
    let Server { api, mut process, data } = Server::start();
    let (case, scan) = (api.create_case(&json!({})), std::fs::read(example("ct.nii.gz")).unwrap());
    let (length, sha256) = (scan.len() as u64, hex::encode(Sha256::digest(&scan)));
    let upload = begin(&api, &case, &format!("kind=ct&date=2024-03-01&sha256={sha256}"), length);
    drop(send_part(&api, &upload, (0, length), &scan[..1_000]));
    wait_until("what had come was kept", || offset(&api, &upload) == 1_000);
    process.stop(Signal::SIGKILL);

    let Server { api, data, .. } = &Server::start_in(data, |_| {});
    append(api, &upload, 0, &scan).refused(409, "offset 0");
    append(api, &upload, 1_000, &scan).refused(413, "the rest of this upload");
    append(api, &upload, 1_000, &scan[1_000..2_000]).expect(204);
    assert_eq!(api.get(&case).expect(200)["files"], json!([]));
    assert_eq!(append(api, &upload, offset(api, &upload), &scan[2_000..]).headers["upload-offset"], length.to_string());
    let (file, finished) = (api.get(&case).expect(200)["files"][0].take(), api.get(&upload).expect(200));
    assert_eq!(
        [&file["sha256"], &file["date"], &file["id"]],
        [&json!(sha256), &json!("2024-03-01"), &finished["file"]]
    );

    let damaged = begin(api, &case, &format!("kind=ct&sha256={sha256}"), length);
    append(api, &damaged, 0, [&scan[1..], &[0]].concat()).refused(422, "checksum differs");
    assert_eq!(api.send("HEAD", &damaged, &[], ()).status, 410);
    let abandoned = begin(api, &case, &format!("kind=ct&sha256={sha256}"), length);
    append(api, &abandoned, 0, &scan[..9]).expect(204);
    api.delete(&abandoned).expect(204);
    wait_until("only the file was left", || files_under(&data.path().join("store")).len() == 1);

    let ask = |query: &str, length: u64| {
        api.send("POST", &format!("{case}/uploads?{query}"), &[("Upload-Length", &length.to_string())], ())
    };
    ask("kind=ct", 9).refused(422, "sha256");
    ask(&format!("kind=ct&sha256={sha256}"), u64::MAX).refused(413, "5 GiB");
    api.send("POST", &format!("{case}/files?kind=ct&sha256={}", "0".repeat(64)), &[], &scan)
        .refused(422, "checksum differs");
}
