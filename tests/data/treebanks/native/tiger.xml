<?xml version="1.0" encoding="ISO-8859-1"?>
<corpus id="sample">
<body>
<s id="s1">
<graph root="s1_502">
<terminals>
<t id="s1_1" word="Darüber" pos="PROAV"/>
<t id="s1_2" word="muss" pos="VMFIN"/>
<t id="s1_3" word="man" pos="PIS"/>
<t id="s1_4" word="&quot;" pos="$("/>
<t id="s1_5" word="lange" pos="ADV"/>
<t id="s1_6" word="reden" pos="VVINF"/>
<t id="s1_7" word="." pos="$."/>
</terminals>
<nonterminals>
<nt id="s1_501" cat="VP"><edge label="OP" idref="s1_1"/><edge label="MO" idref="s1_5"/><edge label="HD" idref="s1_6"/></nt>
<nt id="s1_502" cat="S"><edge label="OC" idref="s1_501"/><edge label="HD" idref="s1_2"/><edge label="SB" idref="s1_3"/></nt>
</nonterminals>
</graph>
</s>
</body>
</corpus>
