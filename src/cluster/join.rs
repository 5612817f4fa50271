//! Awaiting several futures concurrently within one task, so that they can borrow from it.

use std::convert::Infallible;
use std::future::poll_fn;
use std::task::Poll;

/// Returns the futures' outputs in their order. The first error drops the unfinished futures.
pub(super) async fn try_join_all<T, E>(
    futures: Vec<impl Future<Output = Result<T, E>>>,
) -> Result<Vec<T>, E> {
    let mut outputs: Vec<Option<T>> = futures.iter().map(|_| None).collect();
    let mut futures: Vec<_> = futures.into_iter().map(Box::pin).collect();
    poll_fn(|context| {
        for (future, output) in futures.iter_mut().zip(&mut outputs) {
            if output.is_none()
                && let Poll::Ready(result) = future.as_mut().poll(context)
            {
                *output = Some(result?);
            }
        }
        if outputs.iter().all(Option::is_some) { Poll::Ready(Ok(())) } else { Poll::Pending }
    })
    .await?;
    Ok(outputs.into_iter().flatten().collect())
}

/// Runs every future to its end, and returns the outputs in the futures' order.
pub(super) async fn join_all<T>(
    futures: impl IntoIterator<Item = impl Future<Output = T>>,
) -> Vec<T> {
    let mut infallible = Vec::new();
    for future in futures {
        infallible.push(async { Ok::<_, Infallible>(future.await) });
    }
    let Ok(outputs) = try_join_all(infallible).await;
    outputs
}
