use std::{collections::HashMap, fs::File};

use parquet::{
    file::reader::SerializedFileReader,
    record::{ListAccessor, RowAccessor},
};

use crate::support::{Lab, files, list, number};

const GENERATE: &str = "generate --height 8 --samples 30k --seed 5";

#[test]
fn threads_and_shards_give_the_same_bytes() {
    let lab = Lab::new();
    lab.ok(&format!("{GENERATE} --threads 1 --out one"));
    lab.ok(&format!("{GENERATE} --threads 3 --out three"));
    assert_eq!(lab.json(&format!("{GENERATE} --shard 1/3 --out shards"))["complete"], false);
    lab.fails("inspect shards", 1, "not a finished dataset");
    let rest = [2, 3].map(|shard| {
        lab.command(&format!("{GENERATE} --shard {shard}/3 --out shards")).spawn().unwrap()
    });
    assert!(rest.into_iter().all(|shard| shard.wait_with_output().unwrap().status.success()));
    assert!(lab.tree("one") == lab.tree("three") && lab.tree("one") == lab.tree("shards"));
}

#[test]
fn splits_share_no_game_and_rows_describe_their_boards() {
    let lab = Lab::new();
    lab.ok(&format!("{GENERATE} --episode-length 50 --out data"));
    let (mut splits, mut rough_starts, mut rows) = (HashMap::new(), 0, 0);
    for split in ["train", "validation", "test"] {
        for row in files(&lab.path("data").join(split))
            .into_iter()
            .flat_map(|path| SerializedFileReader::new(File::open(path).unwrap()).unwrap())
        {
            let row = row.unwrap();
            let (game, ply, board) =
                (row.get_long(0).unwrap(), row.get_int(1).unwrap(), row.get_list(2).unwrap());
            assert_eq!(*splits.entry(game).or_insert(split), split);
            assert!(ply < 50);
            for c in 0..10 {
                let column = board.get_int(c).unwrap();
                let height = 32 - column.leading_zeros();
                assert_eq!(
                    [5, 6]
                        .map(|field| u32::from(row.get_list(field).unwrap().get_ubyte(c).unwrap())),
                    [height, height - column.count_ones()]
                );
            }
            rough_starts +=
                usize::from(ply == 0 && (0..10).any(|c| board.get_int(c).unwrap() != 0));
            rows += 1;
        }
    }
    assert_eq!(rows, 30_000);
    assert!((0.15..0.3).contains(&(rough_starts as f64 / splits.len() as f64)));

    let found = lab.json("inspect data");
    assert_eq!(
        (number(&found["games"]) as usize, number(&found["counts"]["test"])),
        (splits.len(), 1500.0)
    );
    assert_eq!(list(&found["heights"]).iter().map(number).sum::<f64>(), 30_000.0);
}

#[test]
fn labels_are_the_teachers_even_when_its_moves_are_not_played() {
    let lab = Lab::new();
    for (i, teacher) in
        ["bcts", "thesis-reduced", "dt10,depth=1", "policy,top-p=0.9", "champion-10"]
            .iter()
            .enumerate()
    {
        lab.ok(&format!(
            "generate --teacher {teacher} --height 6 --samples 2k --explore 50% --out {i}"
        ));
        let results = &lab
            .json(&format!("eval {teacher} random --data {i} --split train --height 6 --games 1"))
            ["results"];
        assert!(
            results[0]["agreement"] == 1.0 && number(&results[1]["agreement"]) < 0.5,
            "{results}"
        );
    }
}

#[test]
fn a_player_makes_the_moves_and_the_teacher_labels_them() {
    let lab = Lab::new();
    let generate = "generate --teacher bcts --height 8 --samples 4k --rough-starts 0 --explore 0";
    lab.ok(&format!("{generate} --out own"));
    lab.ok(&format!("{generate} --player random --threads 1 --out played"));
    let [own, played] = ["own", "played"].map(|data| lab.json(&format!("inspect {data}")));
    assert!(number(&played["games"]) > 5.0 * number(&own["games"]), "random play soon loses");
    let labels = lab.json("eval bcts --data played --split train --height 8 --games 1");
    assert_eq!(labels["results"][0]["agreement"], 1.0);

    lab.ok(&format!("{generate} --player random --threads 2 --out again"));
    assert!(lab.tree("played") == lab.tree("again"));
    lab.ok(&format!("{generate} --player bcts --out same"));
    assert!(lab.tree("own/train") == lab.tree("same/train"));
    lab.fails(&format!("{generate} --player lee --out played"), 1, "player was");
    lab.fails("generate --player champion-10 --height 12 --out high", 2, "cannot play on 10×12");
}
