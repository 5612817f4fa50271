//! Tests of reaching a broker through a port forward, an address mapping or a SOCKS5 proxy.

use kseek::{Client, ClientBuilder, ErrorKind, Tls, TlsStore};

use crate::broker::{BROKER, SECRET_MARK};
use crate::servers::TestServer;
use crate::{assert_error, look_up};

/// The certificate of these listeners is for `kafka.test` and `::1`: never for the address that is dialled.
const FAR_LISTENERS: [&str; 2] = ["dotted", "six"];

fn tls(bootstrap: &str) -> ClientBuilder {
    Client::builder([bootstrap])
        .tls(Tls::new().trust(&TlsStore::file(BROKER.file("ca.crt"))).unwrap())
}

async fn assert_reads(builder: ClientBuilder) {
    assert_eq!(look_up(Ok(builder), "orders").await.unwrap(), "paid");
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn an_unreachable_advertised_address_is_named_beside_the_one_that_works() {
    let bootstrap = BROKER.address("walled");
    let advertised = BROKER.advertised("walled");
    let builder = || Client::builder([&bootstrap]);
    let error = look_up(Ok(builder()), "orders").await.unwrap_err();
    assert_error(&error, ErrorKind::AdvertisedUnreachable, &[&bootstrap, &advertised]);

    assert_reads(builder().via_bootstrap()).await;
    assert_reads(builder().map_broker(&advertised, &bootstrap)).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_mapped_broker_is_verified_by_its_advertised_name() {
    for listener in FAR_LISTENERS {
        let advertised = BROKER.advertised(listener);
        let tunnel = TestServer::forward(BROKER.address(listener));
        assert_reads(tls(&advertised).map_broker(&advertised, &tunnel.address)).await;

        // This broker is trusted for 127.0.0.1, the tunnel's own address, but it is not the one that was asked for.
        let misdirected = tls(&advertised).map_broker(&advertised, BROKER.address("tls"));
        assert_error(
            &look_up(Ok(misdirected), "orders").await.unwrap_err(),
            ErrorKind::Tls,
            &["host name"],
        );
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_host_alone_is_mapped_with_its_ports() {
    assert_reads(tls(&BROKER.advertised("dotted")).map_broker("KAFKA.test", "127.0.0.1")).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn socks5_resolves_names_at_the_far_end() {
    for listener in FAR_LISTENERS {
        let advertised = BROKER.advertised(listener);
        let proxy = TestServer::socks5(advertised.clone(), BROKER.address(listener), None);
        assert_reads(tls(&advertised).socks5(&proxy.address)).await;
        assert_eq!(proxy.log()[0], advertised);
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn socks5_logs_in() {
    let advertised = BROKER.advertised("dotted");
    let proxy = |login| TestServer::socks5(advertised.clone(), BROKER.address("dotted"), login);
    let guarded = proxy(Some(["me", "s3cret@:ä"]));
    let open = proxy(None);
    for (login, proxy) in [
        ("me:s3cret@:ä", &guarded),
        ("socks5h://me:s3cret%40%3a%C3%A4", &guarded),
        ("me:unwanted-s3cret", &open),
    ] {
        let builder = tls(&advertised).socks5(format!("{login}@{}", proxy.address));
        assert!(!format!("{builder:?}").contains(SECRET_MARK));
        assert_reads(builder).await;
    }
}

#[tokio::test]
async fn a_proxy_that_refuses_says_why() {
    use ErrorKind::{Authentication, Unreachable};

    let guarded = || TestServer::socks5(String::new(), String::new(), Some(["me", "s3cret"]));
    for (proxy, login, kind, cause) in [
        (guarded(), "", Authentication, "wants a login"),
        (guarded(), "me:wrong-s3cret@", Authentication, "check the user name and the password"),
        (TestServer::sending(b"\x05\xff"), "me:s3cret@", Authentication, "another kind of login"),
        (
            TestServer::sending(b"HTTP/1.1 400"),
            "me:s3cret@",
            Unreachable,
            "it does not speak SOCKS5",
        ),
        (TestServer::sending(b"\x05\0"), "", Unreachable, "cannot reach this address"),
        (TestServer::sending(b"\x05\0\x05\x05\0\x01"), "", Unreachable, "connection refused"),
    ] {
        let builder = Client::builder(["kafka.test"]).socks5(format!("{login}{}", proxy.address));
        assert_error(&builder.connect().await.unwrap_err(), kind, &[&proxy.address, cause]);
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_leader_that_the_proxy_cannot_reach_is_named() {
    let bootstrap = BROKER.address("walled");
    let proxy = TestServer::socks5(bootstrap.clone(), bootstrap.clone(), None);
    let builder = Client::builder([bootstrap]).socks5(&proxy.address);
    let error = look_up(Ok(builder), "orders").await.unwrap_err();
    let phrases: [&str; 3] = [&BROKER.advertised("walled"), &proxy.address, "host unreachable"];
    assert_error(&error, ErrorKind::AdvertisedUnreachable, &phrases);
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_look_up_through_a_tunnel_takes_one_connection() {
    let tunnel = TestServer::forward(BROKER.address("walled"));
    assert_reads(Client::builder([&tunnel.address]).via_bootstrap()).await;
    assert_eq!(tunnel.log().len(), 1);

    // The tunnel's near end is verified as the broker that is mapped to it.
    let tunnel = TestServer::forward(BROKER.address("dotted"));
    assert_reads(tls(&tunnel.address).map_broker(BROKER.advertised("dotted"), &tunnel.address))
        .await;
    assert_eq!(tunnel.log().len(), 1);
}
