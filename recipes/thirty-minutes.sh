#!/usr/bin/env bash
# Default settings for thirty minutes. Nothing else should be running.
set -euo pipefail
data=${TRANSDUCE_DATA:?set TRANSDUCE_DATA to the folder that holds multi30k}/multi30k

transduce train "$data"/train.{en,de} --valid "$data"/val.{en,de} --out runs/en-de-30 --minutes 30
transduce evaluate "$data"/test_2016_flickr.{en,de} --model runs/en-de-30
