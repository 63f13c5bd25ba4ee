"""The inputs of the bag of words in runs that were trained before comparatives and "between"."""

WORDS = """
    a about above across actually after ahead aim all and any anything approach are area around
    at avocado avoid away back be beacon before begin behind beige better between big biggest
    bit black block blue bluish box boxy bright bring brown built bunch but butter by can can't
    canary car carefully carmine carton case cask ceiling centre cerulean check cherry choice
    circle circular claret close closer closest colour coloured come cone corner cornflower
    could course crash cream cubic cubical cylinder cylindrical dark dear describe destination
    did direction directly distance distant do dog don't door down drift drone drum edge end
    escape exactly excluding far farther farthest fell find first flip float floor fly flying
    for forest forget found from front further furthest gave gently get go going gold good
    grassy great green greenish grey guide heavy hello here hey home hop hover how hurry i i'd
    if ignore in inner into is isn't it ivory job joke just keep keg kitchen knock land landmark
    last leave left leftmost let's like lilac line listen locate located lone look looked looks
    lot lying magenta marker maroon mast mauve me meet mid middle mind mint mission monolith
    morning moss most move moved must mustard my navigate navy near nearby nearest need neither
    never next nice no non nor not now obelisk object obstacle ocean of off okay olive on one
    only opposite or order other out over package paint park part past peach pedestal person
    photo pick pillar pink pipe pizza placed please position post pretty prism proceed purple
    push pylon pyramid quickly quite reach ready really rear rectangle rectangular red reddish
    remove resting right rightmost roller room rouge round rounded row rush safely saffron sail
    same saw scarlet scene search second see set shall shape shaped she shortest should silo
    silver simply sir sitting situated skip sky slab slightly slowly small smallest sold sole
    somewhat soon sphere spin spot square stake stand start stay stop straight striped structure
    sunflower table take tallest tan tank target teal tell than thank thanks that that's the
    then there they thing third time to today's top toward towards track transparent travel tree
    try tubing turn ultramarine under up upright us vermilion very view viridian visible visit
    visiting wait waiting wall wander want was way we weather week well went what whatever when
    where which white who why widest window wine withdraw would yellow yellowish yesterday
    yonder you your zip
""".split()
