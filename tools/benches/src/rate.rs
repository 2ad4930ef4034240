//! One round of a throughput measurement.

use std::time::{Duration, Instant};

/// How often a second so many workers together finish `work`.
pub async fn rate<F: Future<Output = ()>>(workers: usize, work: impl Fn() -> F) -> f64 {
    let started = Instant::now();
    let worker = |_| async {
        let mut done = 0;
        while started.elapsed() < Duration::from_secs(1) {
            work().await;
            done += 1;
        }
        done
    };
    let done: u32 = futures_util::future::join_all((0..workers).map(worker))
        .await
        .into_iter()
        .sum();
    f64::from(done) / started.elapsed().as_secs_f64()
}
