#!/usr/bin/env bash
# The same defaults on three language pairs. Nothing else should be running.
set -euo pipefail
data=${TRANSDUCE_DATA:?set TRANSDUCE_DATA to the folder that holds multi30k, en-hi and wmt}

for to in de fr; do
  transduce train "$data"/multi30k/train.{en,$to} --valid "$data"/multi30k/val.{en,$to} \
    --out runs/en-$to --minutes 5
  transduce evaluate "$data"/multi30k/test_2016_flickr.{en,$to} --model runs/en-$to
done

transduce train "$data"/en-hi/{tatoeba,tico19,wikipedia-crowd,geneval,sap-docs}.{en,hi}.gz \
  --valid "$data"/en-hi/tatoeba-dev.{en,hi} --out runs/en-hi --minutes 5
transduce evaluate "$data"/en-hi/tatoeba-test.{en,hi} --model runs/en-hi
transduce evaluate "$data"/wmt/en-hi/newstest2014.{en,hi} --model runs/en-hi
