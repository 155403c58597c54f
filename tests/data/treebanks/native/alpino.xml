<?xml version="1.0" encoding="UTF-8"?>
<alpino_ds version="1.3">
  <node cat="top" rel="top">
    <node cat="s" rel="--">
      <node cat="vp" rel="OC">
        <node index="1" rel="su"/>
        <node begin="5" pt="VVINF" rel="hd" word="reden"/>
        <node begin="0" pt="PROAV" rel="pc" word="Darüber"/>
        <node begin="4" pos="ADV" rel="mod" word="lange"/>
      </node>
      <node begin="1" pt="VMFIN" rel="hd" word="muss"/>
      <node begin="2" index="1" pt="PIS" rel="su" word="man"/>
    </node>
    <node begin="3" pt="$(" rel="--" word="&quot;"/>
    <node begin="6" pt="$." rel="--" word="."/>
  </node>
</alpino_ds>
