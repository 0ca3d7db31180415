//! `CUDA_VISIBLE_DEVICES`, which schedulers set and Vulkan ignores.

use std::process::Command;

/// Keeps the NVIDIA cards that the variable names, in its order, and then every other adapter.
/// `cards` are in the order of their PCI addresses, which `nvidia_address` gives for NVIDIA's.
pub(super) fn select<T>(cards: Vec<T>, nvidia_address: impl Fn(&T) -> Option<String>) -> Vec<T> {
    match std::env::var("CUDA_VISIBLE_DEVICES") {
        Ok(list) => select_by(&list, cards, nvidia_address, identities),
        Err(_) => cards,
    }
}

/// A line for each card: its UUID, a comma and its PCI address.
fn identities() -> String {
    let query = ["--query-gpu=uuid,pci.bus_id", "--format=csv,noheader"];
    let output = Command::new("nvidia-smi").args(query).output();
    output.map_or(String::new(), |output| String::from_utf8_lossy(&output.stdout).into())
}

fn select_by<T>(
    list: &str,
    cards: Vec<T>,
    nvidia_address: impl Fn(&T) -> Option<String>,
    identities: impl Fn() -> String,
) -> Vec<T> {
    let (nvidia, others): (Vec<_>, Vec<_>) =
        cards.into_iter().partition(|card| nvidia_address(card).is_some());
    let by_uuid = |uuid: &str| {
        let identities = identities();
        let line = identities.lines().find(|line| line.starts_with(uuid))?.to_lowercase();
        // nvidia-smi pads the address's domain with more zeros.
        let is_it =
            |card| nvidia_address(card).is_some_and(|own| !own.is_empty() && line.ends_with(&own));
        nvidia.iter().position(is_it)
    };
    let find =
        |entry: &str| if entry.starts_with("GPU-") { by_uuid(entry) } else { entry.parse().ok() };
    // As in CUDA, the list ends at its first entry that names no card.
    let wanted: Vec<usize> = list.split(',').map_while(|entry| find(entry.trim())).collect();
    let mut nvidia: Vec<_> = nvidia.into_iter().map(Some).collect();
    wanted.into_iter().map_while(|index| nvidia.get_mut(index)?.take()).chain(others).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_picks_and_orders_nvidia_cards_and_spares_others() {
        let address = |card: &&str| card.contains(':').then(|| format!("0000:{card}"));
        let identities = || "GPU-aa11, 00000000:17:00.0\nGPU-bb22, 00000000:CA:00.0\n".to_owned();
        for (list, kept) in [
            ("1", vec!["ca:00.0", "radeon"]),
            ("1, 0", vec!["ca:00.0", "17:00.0", "radeon"]),
            ("GPU-bb", vec!["ca:00.0", "radeon"]),
            ("GPU-aa11,GPU-cc,1", vec!["17:00.0", "radeon"]),
            ("0,7,1", vec!["17:00.0", "radeon"]),
            ("", vec!["radeon"]),
            ("-1", vec!["radeon"]),
        ] {
            let cards = vec!["17:00.0", "radeon", "ca:00.0"];
            assert_eq!(select_by(list, cards, address, identities), kept, "{list}");
        }
    }
}
