//! Credentials and TLS.

use super::{Site, always_right};
use crate::cascade::command::finish;

const TLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/tls");

#[test]
fn a_password_works_over_tls_and_is_never_printed() {
    let small = always_right();
    let config = format!(
        "tls {{ cert_file: '{TLS}/server.pem', key_file: '{TLS}/server.key', timeout: 30 }}
         authorization {{ user: ada, password: 's@same', timeout: 30 }}"
    );
    let Some(site) = Site::start(&[("small", &small)], &config) else { return };
    std::fs::copy(format!("{TLS}/ca.pem"), site.desk.path().join("ca.pem")).unwrap();
    let as_user = |password| format!("--nats tls://ada:{password}@127.0.0.1:{}", site.port);
    for (flags, cause) in
        [(as_user("s%40same"), "certificate"), (as_user("same") + " --tls-ca ca.pem", "authorization")]
    {
        let refused = finish(&mut site.command(&format!("fleet {flags}")));
        assert!(refused.status == 2 && refused.err.contains(cause) && !refused.err.contains("same"), "{}", refused.err);
    }
    let flags = as_user("s%40same") + " --tls-ca ca.pem";
    let _worker = site.worker(&format!("--model small {flags}"));
    site.orders(0..2);
    assert_eq!(site.submit(&flags).exit_status(), Some(0));
    site.assert_one_right_record_each(0..2);
}

#[test]
fn a_token_works() {
    let Some(site) = Site::start(&[], "authorization { token: sesame, timeout: 30 }") else { return };
    let with_token = format!("fleet --nats nats://sesame@127.0.0.1:{}", site.port);
    assert_eq!(["fleet", &with_token].map(|line| finish(&mut site.command(line)).status), [2, 0]);
}

#[test]
fn an_nkey_works() {
    // A throwaway pair, made for this test.
    let (public, seed) = (
        "UAIYRCPTC7Z6LWZZ6SUCOZEF44IV47DARH73EDXW3VG2FQ2CM6SYGHLO",
        "SUAN6EYHS2V7E6PZ46RXLBNWD76G73D5QPNSQT4GNCUAT3UDCKXGDCMH7I",
    );
    let Some(site) = Site::start(&[], &format!("authorization {{ users: [{{ nkey: {public} }}], timeout: 30 }}"))
    else {
        return;
    };
    site.desk.write("user.nk", &format!("{seed}\n"));
    assert_eq!(["fleet", "fleet --creds user.nk"].map(|line| finish(&mut site.command(line)).status), [2, 0]);
}
