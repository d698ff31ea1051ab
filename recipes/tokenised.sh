#!/usr/bin/env bash
# Multi30k in the lower-cased, tokenised form on which papers report, scored as they score it.
set -euo pipefail
data=${TRANSDUCE_DATA:?set TRANSDUCE_DATA to the folder that holds multi30k}/multi30k/tokenised
run=("$data"/train.{en,de} --valid "$data"/val.{en,de} --out runs/tokenised)

transduce train "${run[@]}" --steps 5200 \
  --set d_model=128 --set d_ff=512 --set encoder_layers=4 --set decoder_layers=3 \
  --set vocabulary_size=5000 --set dropout=0.22 --set batch_tokens=2048 \
  --set group_by_length=false --set micro_batch_tokens=32768 --set valid_pairs=1014 \
  --set muon_rate=0.01 --set muon_decay=0.09 --set learning_rate=0.006 --set adam_decay=0.07
# As many steps again. The rate jumps back up, so validation is worse for a long while.
transduce train "${run[@]}" --steps 10400 --set dropout=0.27 --set patience=0
# α was chosen on the validation set, from 0.6, 1, 1.5 and 2.
transduce translate --model runs/tokenised --raw --beam 5 --alpha 1.5 -i "$data"/test_2016_flickr.en |
  sacrebleu "$data"/test_2016_flickr.de --tokenize none --force
