#!/usr/bin/env bash
# Google's weights through our code, then ten minutes of fine-tuning.
set -euo pipefail
data=${TRANSDUCE_DATA:?set TRANSDUCE_DATA to the folder that holds multi30k and wmt}
t5=google-t5/t5-small

for to in de fr; do
  for precision in float32 int8; do
    transduce evaluate "$data"/wmt/en-$to/newstest2014.{en,$to} --model $t5:en-$to \
      --precision $precision --paper-bleu
  done
done

transduce evaluate "$data"/multi30k/test_2016_flickr.{en,de} --model $t5
transduce train "$data"/multi30k/train.{en,de} --valid "$data"/multi30k/val.{en,de} \
  --init $t5 --out runs/t5-multi30k --minutes 10
transduce evaluate "$data"/multi30k/test_2016_flickr.{en,de} --model runs/t5-multi30k
